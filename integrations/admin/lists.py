"""Filters and paging for list pages, and limits on what a list's query string may ask for."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ORDER_VAR
from django.core.paginator import Page
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from unfold.paginator import InfinitePaginator
from unfold.views import ChangeList

MAX_FILTER_CHOICES = 50


class UncountedPaginator(InfinitePaginator):
    """Pages a table that is too large to count. It loads one row more, to see whether a next page exists."""

    template_name = "mailward/pagination.html"
    has_more = False

    def page(self, number: int | str) -> Page[Any]:
        number = self.validate_number(number)
        start = (int(number) - 1) * self.per_page
        rows = list(self.object_list[start : start + self.per_page + 1])
        self.has_more = len(rows) > self.per_page
        return Page(rows[: self.per_page], int(number), self)


class RestrictedChangeList(ChangeList):
    def get_filters(self, request: HttpRequest) -> Any:
        # Django would let a URL search any column, by any pattern.
        offered = {one.parameter_name for one in self.list_filter}
        if {re.sub(r"(__id)?__exact\Z", "", name) for name in self.get_filters_params()} - offered:
            raise IncorrectLookupParameters
        return super().get_filters(request)

    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        if isinstance(self.paginator, UncountedPaginator):
            # Unfold prints the number of results if these two differ, and that number is made up.
            self.full_result_count = self.result_count

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        if self.sortable_by == ():  # Django would hide the links, but still sort for a typed URL.
            self.params.pop(ORDER_VAR, None)
        return super().get_ordering(request, queryset)

    def get_ordering_field_columns(self) -> Any:
        """Only an order that the user chose is marked in the headings."""
        return super().get_ordering_field_columns() if ORDER_VAR in self.params else {}


def _filter(
    name: str, options: Callable[[HttpRequest], Iterable[tuple[Any, str]]], condition: Callable[[str], Q]
) -> type[admin.SimpleListFilter]:
    class Filter(admin.SimpleListFilter):
        title = parameter_name = name

        def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
            return [(str(value), label) for value, label in options(request)]

        def has_output(self) -> bool:
            # Django skips a filter with no choices, and would answer it with every row.
            return super().has_output() or self.value() is not None

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            if (value := self.value()) is None:
                return queryset
            return (
                queryset.filter(condition(value)) if value in dict(self.lookup_choices) else queryset.none()
            )

    return Filter


def filter_by(
    name: str, column: str, choices: Callable[[HttpRequest], Iterable[tuple[Any, str]]]
) -> type[admin.SimpleListFilter]:
    """A filter that offers, and accepts, only these values of a column."""
    return _filter(name, choices, lambda value: Q(**{column: value}))


def filter_by_row(
    name: str, column: str, rows: Callable[[HttpRequest], QuerySet[Any]]
) -> type[admin.SimpleListFilter]:
    """A filter that accepts any of these rows. There can be thousands, so it offers only the oldest."""

    def choices(request: HttpRequest) -> list[tuple[int, str]]:
        named = rows(request).order_by("pk").values_list("pk", "name")
        offered, chosen = dict(named[:MAX_FILTER_CHOICES]), request.GET.get(name, "")
        if len(offered) == MAX_FILTER_CHOICES and chosen.isdecimal() and len(chosen) < 19:
            offered.update(named.filter(pk=int(chosen)))
        return sorted(offered.items(), key=lambda choice: choice[1].casefold())

    return filter_by(name, column, choices)


def filter_among(name: str, conditions: Mapping[str, Q]) -> type[admin.SimpleListFilter]:
    """Build a filter whose choices are the names of these conditions."""
    return _filter(
        name, lambda request: [(word, word.capitalize()) for word in conditions], conditions.__getitem__
    )

"""Base classes for admin pages: permissions, action buttons, and read-only lists of large tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from unfold.admin import ModelAdmin

from integrations.admin import markup, scope
from integrations.admin.lists import RestrictedChangeList, UncountedPaginator
from integrations.lib.errors import Refusal, UserFacingError

MAX_SEARCH_WORDS = 10


@dataclass(frozen=True)
class Button:
    """A button on a row's page. It calls the admin method `name`, which must be listed in `operations`.
    That method returns a success message or raises UserFacingError.
    """

    name: str
    label: str
    tone: str = "plain"
    # A question that the browser asks first.
    confirm: str = ""
    # A version of the row as the page shows it. The method gets it back in `request.GET["seen"]`.
    seen: str = ""

    def url(self, row: Any) -> str:
        url = markup.page_of(row, "do", self.name)
        return f"{url}?{urlencode({'seen': self.seen})}" if self.seen else url


class BaseAdmin(ModelAdmin):
    """The base of every page. It is closed to members unless `for_members` is set."""

    # If False, only admins can open the page, whatever Django permissions a member has.
    for_members = False
    operations: tuple[str, ...] = ()
    change_form_template = "mailward/form.html"
    # Shown above the form of a saved row, with what `panel` returns.
    panel_template = ""
    add_label = ""
    when_empty = "There is nothing here yet."
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER

    def buttons(self, request: HttpRequest, row: Any) -> Iterable[Button]:
        return ()

    def panel(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """Return the context for `panel_template`."""
        return {}

    def get_changelist(self, request: HttpRequest, **options: Any) -> type[RestrictedChangeList]:
        return RestrictedChangeList

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        words = search_term.split()[:MAX_SEARCH_WORDS]  # Each is a condition, and SQLite takes only so many.
        return super().get_search_results(request, queryset, " ".join(words))

    def _open_to(self, request: HttpRequest) -> bool:
        return self.for_members or scope.is_admin(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._open_to(request) and bool(super().has_view_permission(request, obj))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self._open_to(request) and bool(super().has_add_permission(request))

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._open_to(request) and bool(super().has_change_permission(request, obj))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._open_to(request) and bool(super().has_delete_permission(request, obj))

    def may_operate(self, request: HttpRequest) -> bool:
        """Pressing a button needs the change permission, even on a page that nobody edits."""
        return self._open_to(request) and bool(super().has_change_permission(request))

    def route(self, pattern: str, view: Callable[..., HttpResponse], name: str) -> URLPattern:
        """Build the URL of a view of one row. A row that the user may not see gives a 404."""

        def of_row(request: HttpRequest, pk: int, **parts: Any) -> HttpResponse:
            return view(request, self.row_or_404(request, pk), **parts)

        full_name = f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        route: URLPattern = path(f"<int:pk>/{pattern}", self.admin_site.admin_view(of_row), name=full_name)
        return route

    def row_or_404(self, request: HttpRequest, pk: object) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if (row := self.get_object(request, str(pk))) is None:
            raise Http404
        return row

    def get_urls(self) -> list[URLPattern]:
        return [self.route("do/<name>/", self._operate, "do"), *super().get_urls()]

    def _operate(self, request: HttpRequest, row: Any, name: str) -> HttpResponse:
        if request.method != "POST":
            # The address was opened from the browser's history, or after a login.
            messages.warning(request, "Nothing was done. Press the button on this page.")
            return redirect(self.after_operation(row))
        if name not in self.operations:
            raise Http404
        if not self.may_operate(request):
            raise PermissionDenied
        try:
            messages.success(request, getattr(self, name)(request, row))
        except (UserFacingError, Refusal) as error:
            messages.error(request, str(error))
        return redirect(self.after_operation(row))

    def after_operation(self, row: Any) -> str:
        """Return the URL to go to after a button was pressed."""
        return markup.page_of(row)

    def row_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        offered = self.buttons(request, row) if self.may_operate(request) else ()
        buttons = [(button, button.url(row)) for button in offered]
        return {"buttons": buttons, "panel_template": self.panel_template, **self.panel(request, row)}

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], **options: Any) -> Any:
        # Reload the row, because validation writes the typed values into `obj` even if they were refused.
        saved = (row := options.get("obj")) and self.get_object(request, str(row.pk))
        context |= {"show_save_and_add_another": False, "show_save_and_continue": False}
        return super().render_change_form(
            request, context | (self.row_context(request, saved) if saved else {}), **options
        )

    def render(self, request: HttpRequest, template: str, row: Any, **more: Any) -> TemplateResponse:
        request.current_app = self.admin_site.name
        context = {"opts": self.opts, "original": row, "title": markup.short(str(row)), **more}
        return TemplateResponse(request, template, self.admin_site.each_context(request) | context)


class ReadOnlyAdmin(BaseAdmin):
    """A page that nobody edits. Its table can be huge, so it is never counted or re-sorted."""

    paginator = UncountedPaginator
    show_full_result_count = False
    sortable_by = ()
    ordering = ["-pk"]
    list_max_show_all = 0

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> HttpResponse:
        row = self.row_or_404(request, object_id)
        return self.render(request, "mailward/record.html", row, **self.row_context(request, row))

"""The admin page for the activity log. It is in this app because entries link to sent mail."""

from functools import reduce
from operator import or_
from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest

from activity.models import LOG_ONLY_TYPES, LOGIN_FAILED, SETTINGS_CHANGED, THREAD_CLAIMED, TYPES, Activity
from email_tools.admin import activity_search, activity_text
from email_tools.admin.filters import by_agent, by_inbox
from email_tools.admin.scope import activity_conditions, visible_activity
from email_tools.models import OutboundMessage
from inboxes.models import Message
from integrations.admin import markup, scope
from integrations.admin.base import ReadOnlyAdmin
from integrations.admin.lists import RestrictedChangeList, filter_by
from integrations.models import Context


def _types(request: HttpRequest) -> list[tuple[str, str]]:
    hidden = set() if scope.is_admin(request) else {LOGIN_FAILED, SETTINGS_CHANGED}
    return [(name, name) for name in [*TYPES, *sorted(LOG_ONLY_TYPES - hidden)]]


def _with_mail(entries: QuerySet[Activity]) -> QuerySet[Activity]:
    return entries.annotate(
        sent_pk=Subquery(OutboundMessage.objects.filter(uid=OuterRef("mail_id")).values("pk")),
        received_pk=Subquery(Message.objects.filter(uid=OuterRef("mail_id")).values("pk")),
    )


def _mail_url(entry: Any) -> str:
    """Return the page of the mail that an entry from `_with_mail` is about, or "" if there is none."""
    if entry.sent_pk:
        return markup.url_of(OutboundMessage, "change", entry.sent_pk)
    return markup.url_of(Message, "change", entry.received_pk) if entry.received_pk else ""


class MemberChangeList(RestrictedChangeList):
    """A member's log. It merges the newest entries of their agents and of their inboxes."""

    def _parts(self, request: HttpRequest) -> list[Q]:
        """Choose the conditions that can match the filters. An entry is about an agent or an inbox, and
        searching the wrong kind would scan all its entries.
        """
        of_agents, of_inboxes = activity_conditions(request)
        type = request.GET.get("type", "")
        if "inbox" in request.GET or type.startswith(("message.", "inbox.", "hook.", THREAD_CLAIMED)):
            return [of_inboxes]
        # A person's change to a thread can be about either.
        if type not in ("", "thread.updated") or "agent" in request.GET or "context" in request.GET:
            return [of_agents]
        return [of_agents, of_inboxes]

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Activity]:
        """Only the newest of each part can be on the page, so only those are sorted."""
        self.root_queryset = Activity.objects.all()
        wanted = super().get_queryset(request, exclude_parameters)
        limit = min(max(self.page_num, 1), 10**9) * self.list_per_page + 1  # One for Next.
        newest = [Q(pk__in=wanted.filter(part).values("pk")[:limit]) for part in self._parts(request)]
        ordering = self.get_ordering(request, self.root_queryset)
        return _with_mail(Activity.objects.filter(reduce(or_, newest))).order_by(*ordering)


@admin.register(Activity)
class ActivityAdmin(ReadOnlyAdmin):
    for_members = True
    list_display = ["at", "kind", "who", "context", "what"]
    list_filter = [
        filter_by("type", "type", _types),
        by_agent,
        by_inbox,
        filter_by("context", "context", lambda request: Context.choices),
    ]
    search_fields = ["data"]  # This shows the search box. `get_search_results` does the searching.
    search_help_text = "An address, an agent, words or a mail's id"
    when_empty = "Whatever an agent sends, receives or is refused will be listed here."
    panel_template = "mailward/facts.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Activity]:
        return _with_mail(visible_activity(request))

    def get_changelist(self, request: HttpRequest, **options: Any) -> type[RestrictedChangeList]:
        return RestrictedChangeList if scope.is_admin(request) else MemberChangeList

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        return (activity_search.search(queryset, search_term) if search_term.strip() else queryset), False

    def get_ordering(self, request: HttpRequest) -> list[str]:
        return ["-at", "-pk"] if "type" in request.GET else ["-pk"]  # An index serves either order.

    @admin.display(description="Type")
    def kind(self, row: Activity) -> str:
        return markup.badge(row.type)

    @admin.display(description="Who")
    def who(self, row: Activity) -> str:
        return row.actor or row.data.get("agent") or row.data.get("inbox") or row.data.get("name") or "-"

    @admin.display(description="What")
    def what(self, row: Any) -> str:
        words = markup.short(activity_text.summary(row).strip(), 240)
        url = _mail_url(row)
        return markup.link(url, words) if url and not row.data.get("erased") else words

    def panel(self, request: HttpRequest, row: Activity) -> dict[str, Any]:
        url = _mail_url(row)
        return {
            "facts": [
                ("Type", self.kind(row)),
                ("Time", row.at),
                ("Mail", url and markup.link(url, row.data.get("subject") or "(no subject)")),
                ("By", row.actor),
                ("Context", row.context),
                ("Subscriber", row.subscriber),
                *activity_text.facts(row),
            ]
        }

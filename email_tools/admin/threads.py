"""The admin pages for threads: their list, and each conversation, where a person closes and labels it."""

import re
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import Case, F, FilteredRelation, Q, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html, format_html_join

from email_tools.admin import conversation_entries, searching, thread_mail
from email_tools.admin.filters import by_inbox
from email_tools.admin.scope import visible_sent_mail
from email_tools.models import WAITING_STATUSES, Status
from email_tools.threads import conversation, thread_state, thread_updates
from inboxes import access, labels, order
from inboxes.admin.scope import visible_inboxes, visible_received_mail
from inboxes.fields import label_key
from inboxes.models import Inbox, Message, Thread
from inboxes.models.thread import ACROSS_INBOXES
from integrations.admin import markup, scope
from integrations.admin.base import Button, ReadOnlyAdmin
from integrations.admin.lists import RestrictedChangeList, filter_by

MAILS_PER_PAGE = 200
# A member's list has a subquery for each of their inboxes and agents, up to this many.
_MAX_PARTS = 50
_NO_MAIL = "(no mail to show)"
_REPLY_PREFIXES = re.compile(r"(?i)\A(?:(?:re|aw|sv):\s*)+")
_NOT_ARRIVED = (*WAITING_STATUSES, Status.BOUNCED, Status.UNKNOWN)
_TONES = {"open": "warn", "waiting": "info", "done": "good"}


def _status_badge(thread: Thread) -> str:
    badge = format_html('<span class="mw-badge mw-{}">{}</span>', _TONES[thread.status], thread.status)
    return format_html("{} {}", badge, markup.badge("automated")) if thread.automated else badge


def _label_inboxes(request: HttpRequest, thread: Thread) -> list[Inbox]:
    """Return the inboxes whose labels a thread can have. Without its own, those that its agent reads."""
    return [thread.inbox] if thread.inbox else list(visible_inboxes(request).filter(agents=thread.agent_id))


def _parts(request: HttpRequest, by_label: bool) -> list[Q]:
    """Return a condition for each of a member's inboxes and agents, which an index serves in list order."""
    inbox_ids, agent_ids = scope.ids_of(visible_inboxes(request)), scope.ids_of(scope.visible_agents(request))
    return [
        *(Q(label_inbox=pk) if by_label else Q(inbox_id=pk) for pk in inbox_ids),
        *(Q(agent_id=pk, label_inbox__isnull=True) if by_label else Q(agent_id=pk) for pk in agent_ids),
    ]


def _label_lists(inboxes: QuerySet[Inbox]) -> list[Inbox]:
    """Return an unsaved inbox for each different list of labels. Thousands of inboxes often share a few."""
    return [Inbox(labels=names) for names in inboxes.order_by().values_list("labels", flat=True).distinct()]


class LabelFilter(admin.SimpleListFilter):
    title = parameter_name = "label"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return list(labels.known(_label_lists(visible_inboxes(request))).items())

    def has_output(self) -> bool:
        # Django skips a filter with no choices, and would answer it with every row.
        return super().has_output() or self.value() is not None

    def queryset(self, request: HttpRequest, queryset: QuerySet[Thread]) -> QuerySet[Thread]:
        if (key := self.value()) is None:
            return queryset
        if key not in dict(self.lookup_choices):
            return queryset.none()
        # A thread keeps a label that its inbox no longer lists, but does not show it.
        lists = visible_inboxes(request).values_list("pk", "labels")
        not_listing = [pk for pk, names in lists if key not in map(label_key, names)]
        labelled = queryset.alias(label=FilteredRelation("labels", condition=Q(labels__key=key)))
        # A label has copies of its thread's inbox and time, so that its index gives the order of the list.
        # Through these aliases, later filters use the same join.
        labelled = labelled.filter(label__key=key).alias(
            label_inbox=F("label__inbox_id"),
            label_time=F("label__last_activity_at"),
            label_thread=F("label__thread_id"),
        )
        return labelled.exclude(inbox_id__in=not_listing)


class ThreadList(RestrictedChangeList):
    def get_results(self, request: HttpRequest) -> None:
        """Give each thread on the page its `summary` and `label_names`, with a fixed number of queries."""
        super().get_results(request)
        summaries = thread_mail.summaries(request, self.result_list)
        inboxes = [thread.inbox for thread in self.result_list if thread.inbox]
        if len(inboxes) < len(self.result_list):  # A thread without an inbox can have any inbox's labels.
            inboxes += _label_lists(visible_inboxes(request))
        names = labels.of_threads(self.result_list, inboxes)
        for thread in self.result_list:
            thread.summary, thread.label_names = summaries.get(thread.pk), names[thread.pk]


@admin.register(Thread)
class ThreadAdmin(ReadOnlyAdmin):
    for_members = True
    list_display = ["title", "other_side", "state", "inbox_name", "last_mail"]
    list_filter = [
        filter_by("status", "status", lambda request: Thread.Status.choices),
        LabelFilter,
        by_inbox,
    ]
    # Only so that the search box is shown.
    search_fields = ["uid"]
    search_help_text = "Words, a name, an address or @domain"
    when_empty = "There are no conversations yet. Each mail that arrives or is sent starts one, or joins one."
    operations = ("close", "reopen", "label", "unlabel")

    def get_changelist(self, request: HttpRequest, **options: Any) -> type[RestrictedChangeList]:
        return ThreadList

    def get_queryset(self, request: HttpRequest) -> QuerySet[Thread]:
        return thread_mail.visible_threads(request).prefetch_related("inbox")

    def get_ordering(self, request: HttpRequest) -> list[str]:
        return ["-last_activity_at", "-pk"]

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        listed = queryset.filter(last_activity_at__isnull=False)
        by_label = "label" in request.GET and not queryset.query.is_empty()
        if by_label:
            listed = listed.order_by("-label_time", "-label_thread")
        elif scope.is_admin(request) and "inbox" not in request.GET:
            listed = listed.filter(ACROSS_INBOXES)

        text = search_term.strip()
        if (uid := access.parse_id(text)) != access.NO_ID:
            mail: conversation.Mail | None = visible_received_mail(request).filter(uid=uid).first()
            mail = mail or visible_sent_mail(request).filter(uid=uid).first()
            thread = mail and thread_mail.thread_of(request, mail)
            return queryset.filter(pk=thread.pk) if thread else queryset.filter(uid=uid), False
        shown = Thread.objects.prefetch_related("inbox")
        if text:
            found = searching.run(request, searching.threads, listed, text, self.list_per_page)
            position = Case(*(When(pk=pk, then=number) for number, pk in enumerate(found)), default=0)
            return shown.filter(pk__in=found).order_by(position) if found else shown.none(), False
        if scope.is_admin(request) or len(parts := _parts(request, by_label)) > _MAX_PARTS:
            return listed, False
        # No index orders a member's inboxes and agents together, but only the newest of each can be shown.
        count = searching.rows_to_page(request, self.list_per_page)
        newest = [Q(pk__in=listed.filter(part).values("pk")[:count]) for part in parts]
        return shown.filter(reduce(or_, newest, Q(pk__in=[]))).order_by(*self.get_ordering(request)), False

    @admin.display(description="Subject")
    def title(self, row: Any) -> str:
        if row.summary is None:
            return _NO_MAIL
        count = row.summary.count
        return format_html(
            '<span class="mw-thread"><span>{}{}</span><small>{}</small></span>',
            markup.short(str(row.summary.first)),
            format_html(' <span class="mw-count">({})</span>', count) if count > 1 else "",
            markup.short(" ".join(row.summary.last.preview.split()), 90),
        )

    @admin.display(description="With")
    def other_side(self, row: Any) -> str:
        if row.summary is None:
            return ""
        first = row.summary.first
        if not isinstance(first, Message):
            return markup.short(first.to_header, 40)
        return markup.short(
            ", ".join(first.to) if first.is_outbound else first.from_name or first.from_address, 40
        )

    @admin.display(description="Status")
    def state(self, row: Any) -> str:
        tags = format_html_join("", '<span class="mw-label">{}</span>', ([name] for name in row.label_names))
        # Our last mail counts as an answer even if it has not reached anyone yet.
        last_status = getattr(row.summary and row.summary.last, "status", "")
        unsent = markup.badge(last_status) if last_status in _NOT_ARRIVED else ""
        return format_html('<span class="mw-tags">{}{}{}</span>', _status_badge(row), unsent, tags)

    @admin.display(description="Inbox")
    def inbox_name(self, row: Thread) -> str:
        return markup.short(row.inbox.name, 30) if row.inbox else ""

    @admin.display(description="Last mail")
    def last_mail(self, row: Any) -> Any:
        return markup.when(conversation.stored_at(row.summary.last)) if row.summary else ""

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> HttpResponse:
        row = self.row_or_404(request, object_id)
        # The buttons come first, so that Close never vouches for mail that arrives while the page is built.
        context = self.row_context(request, row)
        mail = thread_mail.in_thread(request, row)
        # The first page has the latest mail.
        page = Paginator(mail[::-1], MAILS_PER_PAGE).get_page(request.GET.get("page"))
        subject = str(mail[0]) if mail else _NO_MAIL
        inboxes = _label_inboxes(request, row)
        has = labels.of_threads([row], inboxes)[row.pk]
        context |= {
            # The trail in the header would name the thread by its id.
            "original": None,
            "thread": row,
            "subject": subject,
            "page": page,
            "earlier": len(mail) - page.end_index(),
            "later": page.start_index() - 1,
            "entries": [
                (entry, _REPLY_PREFIXES.sub("", entry.subject) != _REPLY_PREFIXES.sub("", subject))
                for entry in conversation_entries.load(list(page)[::-1])
            ],
            "status": _status_badge(row),
            "inbox_url": markup.page_of(row.inbox) if row.inbox else "",
            "may_label": self.may_operate(request),
            "labels": [
                (name, name in has, markup.page_of(row, "do", "unlabel" if name in has else "label"))
                for name in labels.known(inboxes).values()
            ],
        }
        return self.render(request, "mailward/conversation.html", row, title=markup.short(subject), **context)

    def buttons(self, request: HttpRequest, row: Thread) -> Iterable[Button]:
        if row.status == Thread.Status.DONE:
            return [Button("reopen", "Reopen")]
        newest = order.newest_id(thread_state.received_in(row)) or 0
        return [Button("close", "Close", "primary", seen=str(newest))]

    def close(self, request: HttpRequest, row: Thread) -> str:
        seen = request.GET.get("seen", "")
        seen_mail_id = int(seen) if seen.isdecimal() and len(seen) < 19 else None
        if self._update(request, row, status=Thread.Status.DONE, seen_mail_id=seen_mail_id):
            return "Closed. New mail from a person reopens it."
        return "It was closed already."

    def reopen(self, request: HttpRequest, row: Thread) -> str:
        if not (updated := self._update(request, row, status=Thread.Status.OPEN)):
            return "It was not closed."
        if updated.status == Thread.Status.WAITING:
            return "Reopened. All its mail has an answer, so it waits for the other side."
        return "Reopened."

    def label(self, request: HttpRequest, row: Thread) -> str:
        changed = self._update(request, row, add_labels=[request.POST.get("label", "")])
        return "The label was added." if changed else "It had that label already."

    def unlabel(self, request: HttpRequest, row: Thread) -> str:
        changed = self._update(request, row, remove_labels=[request.POST.get("label", "")])
        return "The label was removed." if changed else "It did not have that label."

    def _update(self, request: HttpRequest, row: Thread, **changes: Any) -> Thread | None:
        inboxes = _label_inboxes(request, row)
        return thread_updates.apply_for_person(row, inboxes, actor=scope.actor(request), **changes)

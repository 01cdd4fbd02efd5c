"""The admin page for received mail."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.db.models.functions import Substr
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html_join

from email_tools.admin import preview, searching
from email_tools.admin.filters import by_inbox
from email_tools.admin.mail import SHOWN_CHARACTERS, MailAdmin
from email_tools.claims import queue as claim_queue
from inboxes import access, mime
from inboxes.admin.scope import visible_received_mail
from inboxes.models import Content, Inbox, Message
from inboxes.models.message import IN_LISTS
from integrations.admin import markup
from integrations.admin.lists import filter_among
from integrations.lib.errors import UserFacingError
from integrations.lib.http import download

# Each has a partial index, which begins with the inbox.
_ANY_INBOX = Q(inbox__in=Inbox.objects.all())
_STATUS_FILTERS = {
    "flagged": _ANY_INBOX & Q(problem__gt=""),
    "automated": _ANY_INBOX & Q(automated=True),
    "verified": _ANY_INBOX & Q(sender_verified=True),
    "given up": Q(pk__in=claim_queue.given_up().values("given_up_mail_id")),
}


@admin.register(Message)
class MessageAdmin(MailAdmin):
    list_display = ["title", "from_address", "inbox_name", "flags", "received_at"]
    list_filter = [by_inbox, filter_among("status", _STATUS_FILTERS)]
    ordering = ["-received_at", "-pk"]
    when_empty = "No mail has arrived yet. To try an inbox, press Test message on its page."
    search_help_text = "Words, a name, an address or @domain"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Message]:
        return visible_received_mail(request).filter(IN_LISTS).prefetch_related("inbox")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        term = search_term.strip()
        if (uid := access.parse_id(term)) != access.NO_ID:
            return queryset.filter(uid=uid), False
        if not term:
            return queryset, False
        found = searching.run(request, searching.received, queryset, term, self.list_per_page)
        # The matches have passed the page's filters, with which the database might read a whole inbox.
        matches = Message.objects.filter(pk__in=found)
        return matches.prefetch_related("inbox").order_by(*self.ordering), False

    @admin.display(description="Inbox")
    def inbox_name(self, row: Message) -> str:
        return row.inbox.name

    @admin.display(description="Status")
    def flags(self, row: Message) -> str:
        flags = {
            "sent by a person": row.is_outbound,
            "flagged": row.problem,
            "automated": row.automated,
            "verified": row.sender_verified,
            "test": row.test,
        }
        words = [word for word, applies in flags.items() if applies] or ["received"]
        return format_html_join(" ", "{}", ([markup.badge(word)] for word in words))

    def panel(self, request: HttpRequest, row: Message) -> dict[str, Any]:
        text = Content.objects.values_list(Substr("text", 1, SHOWN_CHARACTERS + 1), flat=True).get(pk=row.pk)
        return self.common(request, row, text, bool(mime.html_body(self.raw(row))[0])) | {
            "problem": row.problem,
            "facts": [
                ("Status", self.flags(row)),
                ("From", f"{row.from_name} <{row.from_address}>" if row.from_name else row.from_address),
                ("To", ", ".join(row.to)),
                ("Cc", ", ".join(row.cc)),
                ("Reply-To", row.reply_to),
                ("Date", row.date),
                ("Stored" if row.is_outbound else "Received", row.received_at),
                ("Inbox", markup.link(markup.page_of(row.inbox), row.inbox.name)),
                ("Id", row.uid),
                ("Message-ID", row.internet_message_id),
                ("Size", filesizeformat(row.size)),
            ],
            "files": [
                (markup.page_of(row, "file", file["part"]), file["filename"], file["size"])
                for file in row.attachments
            ],
        }

    def raw(self, row: Message) -> bytes:
        return access.raw(row)

    def html_view(self, request: HttpRequest, row: Message) -> HttpResponse:
        return preview.response(*mime.html_body(self.raw(row)))

    def file_view(self, request: HttpRequest, row: Message, number: int) -> HttpResponse:
        for file in (file for file in row.attachments if file["part"] == number):
            try:
                content = mime.attachment_content(self.raw(row), number)
            except UserFacingError as error:
                self.message_user(request, str(error), level="error")
                return redirect(markup.page_of(row))
            return download(content, file["filename"], file["content_type"])
        raise Http404

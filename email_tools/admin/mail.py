"""The base class of the admin pages for sent and received mail."""

from abc import abstractmethod
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from email_tools.admin import thread_mail
from email_tools.threads import conversation
from inboxes.models import Message
from integrations.admin import markup
from integrations.admin.base import ReadOnlyAdmin
from integrations.lib.http import download

SHOWN_CHARACTERS = 100_000
MAX_THREAD_ENTRIES = 200


def _status_of(mail: conversation.Mail) -> str:
    if isinstance(mail, Message):
        return "sent by a person" if mail.is_outbound else "received"
    return mail.status


def _other_side(mail: conversation.Mail) -> str:
    if isinstance(mail, Message):
        return f"to {', '.join(mail.to)}" if mail.is_outbound else f"from {mail.from_address}"
    return f"to {mail.to_header}"


class MailAdmin(ReadOnlyAdmin):
    for_members = True
    panel_template = "mailward/mail.html"
    # Only so that the search box is shown: each page has its own get_search_results.
    search_fields = ["subject"]

    @abstractmethod
    def raw(self, row: Any) -> bytes: ...

    @abstractmethod
    def html_view(self, request: HttpRequest, row: Any) -> HttpResponse: ...

    @abstractmethod
    def file_view(self, request: HttpRequest, row: Any, number: int) -> HttpResponse: ...

    def raw_view(self, request: HttpRequest, row: Any) -> HttpResponse:
        return download(self.raw(row), f"{row.uid}.eml", "message/rfc822")

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("html/", self.html_view, "html"),
            self.route("raw/", self.raw_view, "raw"),
            self.route("file/<int:number>/", self.file_view, "file"),
            *super().get_urls(),
        ]

    @admin.display(description="Subject")
    def title(self, row: conversation.Mail) -> str:
        return markup.short(str(row))

    def common(
        self, request: HttpRequest, row: conversation.Mail, text: str, has_html: bool
    ) -> dict[str, Any]:
        """Return the template context that both pages need: the text, download links and thread."""
        thread = thread_mail.around(request, row)
        # A long thread is cut before and after this mail, and never in between.
        start = max(min(thread.index(row) - MAX_THREAD_ENTRIES // 2, len(thread) - MAX_THREAD_ENTRIES), 0)
        shown = thread[start : start + MAX_THREAD_ENTRIES]
        whole = thread_mail.thread_of(request, row)
        return {
            "text": text[:SHOWN_CHARACTERS],
            "text_cut": len(text) > SHOWN_CHARACTERS,
            "html_url": markup.page_of(row, "html") if has_html else "",
            "raw_url": markup.page_of(row, "raw"),
            "thread": [
                {
                    "url": "" if mail == row else markup.page_of(mail),
                    "subject": str(mail),
                    "badge": markup.badge(_status_of(mail)),
                    "who": _other_side(mail),
                    "at": thread_mail.time_of(mail),
                }
                for mail in shown
            ],
            "earlier_in_thread": start,
            "later_in_thread": len(thread) - start - len(shown),
            "conversation_url": markup.page_of(whole) if whole else "",
        }

"""The admin page for sent mail, where a person edits, approves, rejects, cancels or resends it."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from email_tools.admin import guard, mail_state, preview, review, searching, waiting
from email_tools.admin.edit_form import EditForm
from email_tools.admin.filters import by_agent
from email_tools.admin.mail import MailAdmin
from email_tools.admin.scope import visible_sent_mail
from email_tools.drafts import notes
from email_tools.models import OutboundFile, OutboundMessage, Status, Suppression
from email_tools.outbox import changes, sandbox, tracking
from email_tools.outbox.render import build_email, files_of
from email_tools.policy import approvals, edits
from inboxes.access import NO_ID, parse_id
from inboxes.admin.scope import visible_received_mail
from integrations.admin import markup, scope
from integrations.admin.base import Button
from integrations.admin.lists import filter_by
from integrations.lib.errors import UserFacingError
from integrations.lib.http import download


def _can_send_again(row: OutboundMessage) -> bool:
    if row.is_folder_draft:
        return False
    return row.status in (Status.FAILED, Status.UNKNOWN) and not hasattr(row, "repeated_as")


def _link_to_persons_mail(request: HttpRequest, row: OutboundMessage) -> str:
    mail = visible_received_mail(request).filter(uid=row.sent_as).first() if row.sent_as else None
    return markup.link(markup.page_of(mail), mail.uid) if mail else ""


def _label(file: OutboundFile) -> str:
    inline = f", inline as cid:{file.content_id}" if file.content_id else ""
    return review.reveal(f"{file.filename} ({file.content_type}{inline})")


@admin.register(OutboundMessage)
class OutboundMessageAdmin(MailAdmin):
    list_display = ["title", "addressed_to", "agent_name", "state", "time"]
    list_filter = [filter_by("status", "status", lambda request: Status.choices), by_agent]
    search_help_text = "Words, an address or @domain"
    when_empty = "No agent has sent a mail yet."
    panel_template = "mailward/sent_mail.html"
    operations = ("approve", "reject", "cancel", "send_again")

    def get_queryset(self, request: HttpRequest) -> QuerySet[OutboundMessage]:
        return visible_sent_mail(request).prefetch_related("agent")

    def get_urls(self) -> list[URLPattern]:
        return [self.route("edit/", self.edit_view, "edit"), *super().get_urls()]

    def get_ordering(self, request: HttpRequest) -> list[str]:
        # An agent's index is by time, and that of the status is by id.
        return ["-pk"] if "status" in request.GET else ["-created_at", "-pk"]

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        term = search_term.strip()
        if (uid := parse_id(term)) != NO_ID:
            return queryset.filter(uid=uid), False
        if not term:
            return queryset, False
        found = searching.run(request, searching.sent, queryset, term, self.list_per_page)
        # The matches have passed the page's filters, with which the database might read all an agent's mail.
        matches = OutboundMessage.objects.filter(pk__in=found).defer("text", "html")
        return matches.prefetch_related("agent").order_by("-created_at", "-pk"), False

    @admin.display(description="Time")
    def time(self, row: OutboundMessage) -> str:
        written = markup.when(row.created_at)
        if not row.scheduled_at or row.status not in (Status.SCHEDULED, Status.PENDING_APPROVAL):
            return written
        verb = "Leaves" if row.status == Status.SCHEDULED else "Scheduled for"
        leaves = f"{verb} {markup.when(row.scheduled_at)}"
        return format_html('<span>{}<span class="mw-leaves">{}</span></span>', written, leaves)

    @admin.display(description="To")
    def addressed_to(self, row: OutboundMessage) -> str:
        return f"{row.to} and {len(row.more_to)} more" if row.more_to else row.to

    @admin.display(description="Agent")
    def agent_name(self, row: OutboundMessage) -> str:
        return row.agent.name

    @admin.display(description="Status")
    def state(self, row: OutboundMessage) -> str:
        return mail_state.badges(row)

    def buttons(self, request: HttpRequest, row: OutboundMessage) -> Iterable[Button]:
        if row.status == Status.PENDING_APPROVAL:
            approve = Button("approve", "Approve", "primary", seen=approvals.review_version(row))
            return [approve, Button("reject", "Reject", "bad", "Reject this mail? It will never be sent.")]
        if _can_send_again(row):
            question = "This mail may have been delivered already. Send a second copy?"
            return [
                Button(
                    "send_again", "Send again", "primary", question if row.status == Status.UNKNOWN else ""
                )
            ]
        question = "Cancel this mail? This cannot be undone."
        return [Button("cancel", "Cancel", "bad", question)] if changes.cancellable(row) else []

    def approve(self, request: HttpRequest, row: OutboundMessage) -> str:
        approvals.approve(row, actor=scope.actor(request), seen=request.GET.get("seen", ""))
        return "Approved."

    def reject(self, request: HttpRequest, row: OutboundMessage) -> str:
        approvals.reject(row, actor=scope.actor(request))
        return "Rejected. It will not be sent."

    def cancel(self, request: HttpRequest, row: OutboundMessage) -> str:
        changes.cancel(row, actor=scope.actor(request))
        row.refresh_from_db(fields=["status"])
        return f"Cancelled. {notes.note(row)}".strip()

    def send_again(self, request: HttpRequest, row: OutboundMessage) -> str:
        new = changes.send_again(row, actor=scope.actor(request))
        return markup.link(markup.page_of(new), "It is queued as a new mail.")

    def edit_view(self, request: HttpRequest, row: OutboundMessage) -> HttpResponse:
        if not self.may_operate(request):
            raise PermissionDenied
        from_queue = request.GET.get("from") == "queue"
        mail_url = reverse("admin:approval", args=[row.pk]) if from_queue else markup.page_of(row)
        if request.method != "POST" and row.status != Status.PENDING_APPROVAL:
            messages.error(request, "Only mail that waits for approval can be edited.")
            return redirect(mail_url)

        form = EditForm(row, request.POST if request.method == "POST" else None)
        if form.is_valid():
            try:
                changed = edits.apply(
                    row, form.edit(), seen=form.cleaned_data["seen"], actor=scope.actor(request)
                )
            except UserFacingError as error:
                form.add_error(None, str(error))
            else:
                outcome = "Saved." if changed else "Nothing was changed."
                messages.success(request, f"{outcome} The mail still waits for approval.")
                return redirect(mail_url)
        # A refused form is shown again, so that the person does not lose what they typed.
        text_fields = [form["subject"], form["text"]]
        return self.render(
            request, "mailward/edit_mail.html", row, form=form, text_fields=text_fields, mail_url=mail_url
        )

    def panel(self, request: HttpRequest, row: OutboundMessage) -> dict[str, Any]:
        def other(mail: OutboundMessage | None) -> str:
            return markup.link(markup.page_of(mail), mail.uid) if mail else ""

        blocked = Suppression.objects.filter(address__in=row.recipients) if scope.is_admin(request) else ()
        files = row.files.defer("content").order_by("pk")
        outcomes = tracking.recipient_statuses(row).items() if len(row.outcomes) > 1 else ()
        headers = [f"{name}: {value}" for name, value in row.headers.items()]
        may_yet_leave = changes.cancellable(row) or _can_send_again(row)
        waits = row.status == Status.PENDING_APPROVAL
        editable = waits and self.may_operate(request)
        return self.common(request, row, row.text, bool(row.html)) | {
            "edit_url": markup.page_of(row, "edit") if editable else "",
            "guard": guard.explain(row, request),
            "reasons": waiting.reasons(row) if waits else [],
            "obstacle": approvals.obstacle(row) if waits else "",
            "thread_changes": approvals.thread_changes(row) if may_yet_leave else None,
            "heading": review.reveal(row.subject),
            # Whole, however long: the approver must see all that will leave.
            "text": review.reveal(row.text),
            "text_cut": False,
            "review": self._content(row, headers),
            "problem": mail_state.problem(row),
            "facts": [
                ("Status", self.state(row)),
                ("From", row.from_address),
                ("To", row.to_header),
                ("Cc", ", ".join(row.cc)),
                ("Bcc", ", ".join(row.bcc)),
                ("Reply-To", row.reply_to),
                ("Outside the allowlist", ", ".join(row.outside)),
                *(("Recipient", format_html("{} {}", to, markup.badge(status))) for to, status in outcomes),
                *(("Suppressed", markup.link(markup.page_of(one), one.address)) for one in blocked),
                *(("Header", review.reveal(header)) for header in headers),
                ("Agent", markup.link(markup.page_of(row.agent), row.agent.name)),
                ("Context", f"{row.context}, with a confined token" if row.confined else row.context),
                ("Subscriber", row.subscriber),
                ("Scheduled for", row.scheduled_at),
                ("Decided by", row.decided_by),
                ("Repeats", other(row.repeats)),
                ("Sent again as", other(getattr(row, "repeated_as", None))),
                ("Sent by a person as", _link_to_persons_mail(request, row)),
                ("Id", row.uid),
                ("Provider's id", row.provider_id),
            ],
            "files": [
                (markup.page_of(row, "file", file.pk), _label(file), file.size)
                for file in files
                if not file.pending_url
            ],
            "pending_files": [
                (_label(file), review.reveal(file.pending_url)) for file in files if file.pending_url
            ],
            "timeline": [(markup.badge(event.type), event) for event in tracking.timeline(row)],
        }

    def _content(self, row: OutboundMessage, headers: list[str]) -> dict[str, Any]:
        html = review.read_html(row.html)
        urls = review.find_urls(row.html, [row.subject, row.text, *headers])
        return {
            "urls": [review.reveal(url) for url in urls],
            "text": review.reveal(html.text),
            "attributes": [review.reveal(line) for line in html.attributes],
            "source": review.reveal(row.html),
        }

    def raw(self, row: OutboundMessage) -> bytes:
        return sandbox.render(row, build_email(row, files_of(row)))

    def html_view(self, request: HttpRequest, row: OutboundMessage) -> HttpResponse:
        inline = row.files.filter(pending_url=None).exclude(content_id="")
        images = {file.content_id: (file.content_type, bytes(file.content)) for file in inline}
        return preview.response(row.html, images, styled=False)

    def file_view(self, request: HttpRequest, row: OutboundMessage, number: int) -> HttpResponse:
        file = get_object_or_404(row.files, pk=number, pending_url=None)
        return download(bytes(file.content), file.filename, file.content_type)

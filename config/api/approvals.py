"""The routes for mail that waits for a person's approval."""

import base64
from typing import NotRequired
from uuid import UUID

from django.db.models import Prefetch, QuerySet
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from config.api.base import ManagementViewSet
from config.api.paging import PageArguments, page
from config.provisioning.values import find_named
from email_tools.models import OutboundFile, OutboundMessage, Status
from email_tools.policy import approvals
from email_tools.policy.guard import verdict
from email_tools.tools.arguments.base import Arguments, Choice, identifier, validate
from email_tools.tools.arguments.filters import Limit
from inboxes.models import Inbox
from integrations.lib.errors import Refusal, UserFacingError, not_found
from integrations.lib.times import iso
from integrations.models import Agent


class ApprovalFilters(PageArguments):
    # Fewer than in other lists, because each item is a whole mail.
    limit = Limit(default=50, maximum=100, help_text="How many items to return.")
    agent = identifier("Only the mail of this agent.", required=False)


class DecisionArguments(Arguments):
    decision = Choice(lambda: ["approve", "reject"])
    version = identifier(
        "The mail's `version` when it was read. If it has changed since, it is not approved.", required=False
    )


class WaitingFile(TypedDict):
    filename: str
    content_type: str
    content_id: str
    size: int
    # Where it will be fetched from once the mail is approved.
    url: str | None
    # In base64. A list leaves it out.
    content: NotRequired[str]


# Declared in this form because `from` is a keyword.
WaitingMail = TypedDict(
    "WaitingMail",
    {
        "message_id": str,
        "thread_id": str,
        "agent": str,
        "from": str,
        "to": str,
        "cc": list[str],
        "bcc": list[str],
        "reply_to": str,
        "subject": str,
        "body_text": str,
        "body_html": str,
        "headers": dict[str, str],
        "attachments": list[WaitingFile],
        "subscriber": str,
        "outside_allowlist": list[str],
        "guard": verdict.Violations | None,
        "thread_changes": str,
        "created_at": str,
        "scheduled_at": str | None,
        "expires_at": str | None,
        "version": str,
    },
)


class Decided(TypedDict):
    ok: bool
    message_id: str
    status: str


def _file(file: OutboundFile, with_content: bool) -> WaitingFile:
    described: WaitingFile = {
        "filename": file.filename,
        "content_type": file.content_type,
        "content_id": file.content_id,
        "size": file.size,
        "url": file.pending_url,
    }
    if with_content and not file.pending_url:
        described["content"] = base64.b64encode(file.content).decode()
    return described


def _describe(mail: OutboundMessage, *, with_content: bool = False) -> WaitingMail:
    # The version comes first, so that it never covers a change that the answer does not show.
    version, changes = approvals.review_version(mail), approvals.thread_changes(mail)
    return {
        "message_id": str(mail.uid),
        "thread_id": str(mail.thread_id),
        "agent": mail.agent.name,
        "from": mail.from_address,
        "to": mail.to_header,
        "cc": mail.cc,
        "bcc": mail.bcc,
        "reply_to": mail.reply_to,
        "subject": mail.subject,
        "body_text": mail.text,
        "body_html": mail.html,
        "headers": mail.headers,
        "attachments": [_file(file, with_content) for file in mail.files.all()],
        "subscriber": mail.subscriber,
        "outside_allowlist": mail.outside,
        "guard": verdict.violations_of(mail),
        "thread_changes": changes.reason if changes else "",
        "created_at": iso(mail.created_at),
        "scheduled_at": iso(mail.scheduled_at) if mail.scheduled_at else None,
        "expires_at": iso(mail.due_at) if mail.due_at else None,
        "version": version,
    }


def _waiting() -> QuerySet[OutboundMessage]:
    mails = OutboundMessage.objects.filter(status=Status.PENDING_APPROVAL).select_related("agent")
    # Without the mail that a deletion has yet to remove.
    deleted_inboxes = Inbox.with_deleted.exclude(deleted_at=None).values("pk")
    return mails.filter(agent__deleted_at=None).exclude(inbox_id__in=deleted_inboxes)


def _find(mails: QuerySet[OutboundMessage], message_id: str) -> OutboundMessage:
    try:
        return mails.get(uid=UUID(message_id.strip()))
    except (ValueError, OutboundMessage.DoesNotExist):
        raise not_found("mail that waits for approval", "Use a `message_id` from the list.") from None


class Approvals(ManagementViewSet):
    def list(self, request: Request) -> Response:
        arguments = self.query(ApprovalFilters)
        files = Prefetch("files", OutboundFile.objects.defer("content").order_by("pk"))
        mails = _waiting().prefetch_related(files)
        if "agent" in arguments:
            mails = mails.filter(agent=find_named(Agent.objects.all(), arguments["agent"]))
        return page(mails, arguments, lambda found: [_describe(mail) for mail in found])

    def retrieve(self, request: Request, message_id: str) -> Response:
        files = Prefetch("files", OutboundFile.objects.order_by("pk"))
        return Response(_describe(_find(_waiting().prefetch_related(files), message_id), with_content=True))

    def decide(self, request: Request, message_id: str) -> Response:
        arguments = validate(DecisionArguments, self.body())
        mail = _find(OutboundMessage.objects.defer("text", "html"), message_id)
        try:
            if arguments["decision"] == "approve":
                approvals.approve(
                    mail, actor=self.key.actor, seen=arguments.get("version"), how=approvals.BY_API
                )
            else:
                approvals.reject(mail, actor=self.key.actor, how=approvals.BY_API)
        except UserFacingError as error:
            raise Refusal("conflict", str(error), hint="Read the mail again to see its state.") from None
        mail.refresh_from_db(fields=["status"])
        return Response(Decided(ok=True, message_id=str(mail.uid), status=mail.status))

"""What the tools return. The output schemas of MCP and OpenAPI are made from these types."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict


class Result(TypedDict):
    ok: Literal[True]


# `from` is a keyword, so the class syntax cannot declare it.
_From = TypedDict("_From", {"from": str})


class Sent(Result, _From):
    message_id: str
    status: str
    to: str
    cc: list[str]
    bcc: list[str]
    subject: str
    scheduled_at: NotRequired[str]
    duplicate: NotRequired[bool]


class RecipientStatus(TypedDict):
    address: str
    status: str


class TimelineEvent(TypedDict):
    type: str
    at: str
    recipient: str | None
    detail: str


class MailStatus(Result):
    message_id: str
    status: str
    to: str
    subject: str
    scheduled_at: str | None
    recipients: list[RecipientStatus]
    events: list[TimelineEvent]


class Cancelled(Result):
    message_id: str
    status: Literal["cancelled"]


class Confirmed(Result):
    action_id: str
    preview: dict[str, Any]
    expires_at: str


class ListedAttachment(TypedDict):
    id: str
    filename: str
    content_type: str
    size: int


class ListedMessage(_From):
    id: str
    thread_id: str
    inbox: str
    source: Literal["email"]
    from_name: str
    reply_to: str | None
    to: list[str]
    cc: list[str]
    subject: str
    date: str
    received_at: str
    new_text: str
    truncated: bool
    attachments: list[ListedAttachment]
    automated: bool
    sender_verified: bool
    problem: NotRequired[str]


class WholeMessage(ListedMessage):
    internet_message_id: str | None
    text: str
    next_offset: int | None


class ThreadEntry(_From):
    id: str
    direction: Literal["inbound", "outbound"]
    subject: str
    date: str
    new_text: str


class Untrusted(Result):
    notice: str


class MessagePage(Untrusted):
    messages: list[ListedMessage]
    next_cursor: str | None


class MessageInThread(Untrusted):
    message: WholeMessage
    thread: list[ThreadEntry]


class AttachmentText(Untrusted):
    filename: str
    content_type: str
    text: str
    next_offset: int | None


class IssuedToken(Result):
    token: str
    expires_at: str

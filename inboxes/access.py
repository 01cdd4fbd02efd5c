"""The one door to received mail. Whatever fetches a message or a file for a caller goes through it."""

from contextlib import suppress
from uuid import UUID

from django.db.models import Q, QuerySet, Subquery

from inboxes import mime
from inboxes.models import Content, Inbox, Message
from integrations.auth.credentials import Caller
from integrations.lib.errors import not_found

NO_ID = UUID(int=0)


def inboxes(caller: Caller) -> QuerySet[Inbox]:
    return Inbox.objects.filter(agents=caller.agent)


def messages(caller: Caller, inbox_name: str = "") -> QuerySet[Message]:
    granted = inboxes(caller).filter(name__iexact=inbox_name) if inbox_name else inboxes(caller)
    # As a list: the database plans far better for known inboxes than for a join.
    found = Message.objects.filter(inbox_id__in=list(granted.order_by().values_list("pk", flat=True)))
    run = caller.run
    if run and run.message_uid:
        if run.thread_id:
            # The sender was verified by one inbox, which cannot vouch for mail in another.
            inbox = Subquery(Message.objects.filter(uid=run.message_uid).values("inbox_id"))
            same_thread = Q(inbox_id=inbox, thread_id=run.thread_id, sender=run.subscriber)
            return found.filter(Q(uid=run.message_uid) | same_thread)
        return found.filter(uid=run.message_uid)
    if caller.subscriber:
        return found.filter(sender=caller.subscriber)
    return found.none() if caller.confined else found


def parse_id(text: str) -> UUID:
    """What is no id gives one that no row has."""
    with suppress(ValueError):
        return UUID(text)
    return NO_ID


def message(caller: Caller, public_id: str) -> Message:
    for found in messages(caller).filter(uid=parse_id(public_id)).select_related("inbox"):
        return found
    raise not_found("received mail", "Use an `id` from check_email.")


def attachment_id(owner: Message, index: int) -> str:
    return f"{owner.uid}-{index + 1}"


def attachment(caller: Caller, public_id: str) -> tuple[bytes, mime.Attachment]:
    """The raw mail that holds the file, and the file's place in it."""
    uid = parse_id(public_id.rpartition("-")[0])
    for owner in messages(caller).filter(uid=uid):
        for index, file in enumerate(owner.attachments):
            if attachment_id(owner, index) == public_id.lower():
                return raw(owner), mime.Attachment(**file)
    raise not_found("attachment", "Use an `id` from a message's `attachments`.")


def raw(owner: Message) -> bytes:
    return bytes(Content.objects.values_list("raw", flat=True).get(pk=owner.pk))

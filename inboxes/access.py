"""Access checks for received mail, and for the mail that people sent from a mailbox.

Every message or attachment that is fetched for a caller goes through this module, so that the rules on who
may read what are in one place. A function that returns one mail or file also declares it as shown, for the
guard. Whoever takes mail from a queryset must call `Caller.show` itself.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, QuerySet, Subquery

from inboxes import mime, relays
from inboxes.models import Content, Inbox, Message, Recipient
from integrations.auth.credentials import Caller
from integrations.auth.mail_runs import ReceivedMail
from integrations.lib import addresses
from integrations.lib.errors import Refusal, not_found

NO_ID = UUID(int=0)
# Filters for `Message`: mail that was received, and mail that a person sent.
RECEIVED = Q(direction=None)
BY_PERSON = Q(direction=Message.Direction.OUTBOUND)


@dataclass(frozen=True)
class StoredFile:
    """An attachment of a stored mail."""

    message_id: int
    # Its index in the message's `attachments`.
    position: int
    attachment: mime.Attachment


def inboxes(caller: Caller) -> QuerySet[Inbox]:
    """Return the inboxes that the caller's agent may read."""
    return Inbox.objects.filter(agents=caller.agent)


def messages(caller: Caller, inbox_name: str = "") -> QuerySet[Message]:
    """Return the received mail that the caller may read, from all its inboxes or from the named one.

    A run token for a mail reads that mail, and the same sender's mail in its thread if the token names the
    thread. A caller with a subscriber reads that person's mail. Any other confined caller reads nothing.
    """
    return _narrow(caller, _in_inboxes(caller, inbox_name).filter(RECEIVED), Q(sender=caller.subscriber))


def thread_mail(caller: Caller) -> QuerySet[Message]:
    """Return the received mail that the caller may read, and the mail from Sent folders that it may read.

    A subscriber reads a person's mail only if they are in its To or Cc, just as with an agent's mail.
    """
    theirs = RECEIVED & Q(sender=caller.subscriber)
    written_to = Recipient.objects.filter(address=caller.subscriber)
    if caller.subscriber and written_to.exists():
        # With OR in place of the union, the database would read all the mail in the inboxes.
        theirs = Q(pk__in=Message.objects.filter(theirs).values("pk").union(written_to.values("message_id")))
    return _narrow(caller, _in_inboxes(caller), theirs)


def _in_inboxes(caller: Caller, inbox_name: str = "") -> QuerySet[Message]:
    granted = inboxes(caller).filter(name__iexact=inbox_name) if inbox_name else inboxes(caller)
    # Pass the ids as a list, because the database plans far better for known inboxes than for a join.
    return Message.objects.filter(inbox_id__in=list(granted.order_by().values_list("pk", flat=True)))


def _narrow(caller: Caller, found: QuerySet[Message], subscribers_mail: Q) -> QuerySet[Message]:
    run = caller.run
    if run and run.message_uid:
        if run.thread_id:
            # The sender was verified by one inbox, which cannot vouch for mail in another.
            inbox = Subquery(Message.objects.filter(uid=run.message_uid).values("inbox_id"))
            same_thread = Q(inbox_id=inbox, thread_id=run.thread_id) & subscribers_mail
            return found.filter(Q(uid=run.message_uid) | same_thread)
        return found.filter(uid=run.message_uid)
    if caller.subscriber:
        return found.filter(subscribers_mail)
    return found.none() if caller.confined else found


def index_recipients(stored: Iterable[Message]) -> None:
    """Record whom the people's mail among these new messages was written to. Bcc does not count."""
    Recipient.objects.bulk_create(
        Recipient(message=mail, address=address)
        for mail in stored
        if mail.is_outbound
        for address in {addresses.comparable(one) for one in [*mail.to, *mail.cc]}
        if 0 < len(address) <= 320
    )


def facts_for_run(mail: Message) -> ReceivedMail:
    """Return what decides the reach of a listener's or a claim's token for this mail."""
    return ReceivedMail(
        uid=mail.uid,
        thread_id=mail.thread_id,
        sender=mail.sender,
        reply_to=mail.reply_to,
        sender_verified=mail.sender_verified,
        relayed=relays.is_relayed(mail),
        test=mail.test,
    )


def parse_id(text: str) -> UUID:
    """Return the nil UUID for a malformed id, so that the lookup finds nothing."""
    with suppress(ValueError):
        return UUID(text)
    return NO_ID


def message(caller: Caller, public_id: str) -> Message:
    """Return the received mail with this id. One that the caller may not read is reported as not found."""
    return _with_id(caller, messages(caller), public_id)


def mail_in_thread(caller: Caller, public_id: str) -> Message:
    """Like `message`, but the id may also be that of a person's mail."""
    return _with_id(caller, thread_mail(caller), public_id)


def _with_id(caller: Caller, readable: QuerySet[Message], public_id: str) -> Message:
    found = readable.filter(uid=parse_id(public_id)).select_related("inbox").first()
    if found is None:
        raise not_found("received mail", "Use the `id` of a received mail. For a thread, use read_thread.")
    caller.show([found])
    return found


def attachment_id(owner: Message, index: int) -> str:
    return f"{owner.uid}-{index + 1}"


def stored_file(caller: Caller, public_id: str) -> StoredFile:
    """Return the attachment with this id, without loading its mail's bytes."""
    uid = parse_id(public_id.rpartition("-")[0])
    for owner in thread_mail(caller).filter(uid=uid):
        for index, file in enumerate(owner.attachments):
            if attachment_id(owner, index) == public_id.lower():
                caller.show([owner])
                return StoredFile(owner.pk, index, mime.Attachment(**file))
    raise no_such_attachment()


def no_such_attachment() -> Refusal:
    return not_found("attachment", "Use an `id` from a message's `attachments` in read_thread or read_email.")


def attachment(caller: Caller, public_id: str) -> tuple[bytes, mime.Attachment]:
    """Return the raw mail that holds the attachment, and the attachment's description."""
    file = stored_file(caller, public_id)
    return raw_of_file(file), file.attachment


def raw_of_file(file: StoredFile) -> bytes:
    """Return the raw mail that holds the file. It may have been deleted since the file was looked up."""
    found = Content.objects.filter(pk=file.message_id).values_list("raw", flat=True).first()
    if found is None:
        raise no_such_attachment()
    return bytes(found)


def raw(owner: Message) -> bytes:
    """Return the message's bytes as they were received."""
    return bytes(Content.objects.values_list("raw", flat=True).get(pk=owner.pk))

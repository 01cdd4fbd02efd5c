"""Works out which received mail the mail from a mailbox's Sent folder covers.

A person's mail covers everything before it. The order of storing does not say what came before, because one
poll reads several folders in turn. The times at which the server received the mails do, but only to the
second. In doubt a mail is left uncovered, so that it is still answered.

Unlike an agent's reply, a person's mail cannot fail later, so it takes over `covered_by` from any reply.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet

from email_tools.models import MailboxLook
from inboxes.models import Inbox, Message

_FIELDS = (
    *("uid", "direction", "automated", "copy_of", "covered_by"),
    *("received_at", "arrived_at", "internet_message_id", "references"),
)
_MOMENT = timedelta(microseconds=1)


def cover(inbox: Inbox, thread_mail: QuerySet[Message], new: Sequence[Message]) -> None:
    """Apply the people's mail of a locked thread, in which the mails in `new` have just been stored."""
    mails = list(thread_mail.only(*_FIELDS).order_by("pk"))
    received = [mail for mail in mails if not mail.is_outbound and not mail.copy_of]
    uids = {mail.uid for mail in mails}
    last_full_poll = MailboxLook.objects.filter(pk=inbox.pk).values_list("finished_at", flat=True).first()
    # A vacation reply is filed in Sent too, but answers nothing.
    for answer in [mail for mail in mails if mail.is_outbound and not mail.automated]:
        if answer not in new and not any(_may_be_before(mail, answer) for mail in new):
            continue
        before = _before(answer, received, inbox.last_checked_at)
        if answer not in new and _stored_by(answer, last_full_poll):
            # Mail that turns up only now was elsewhere, as in Junk, so the person may never have seen it.
            seen = {mail for mail in new if mail.backfilled or mail.internet_message_id in answer.references}
            before = [mail for mail in before if mail in seen or mail.covered_by in uids]
        newly_covered = [mail for mail in before if mail.covered_by not in uids]
        for mail in newly_covered:
            mail.covered_by = answer.uid
        Message.objects.bulk_update(newly_covered, ["covered_by"], batch_size=200)
        if answer in new or not _stored_by(answer, inbox.last_checked_at):
            _place(answer, before, list(set(received) - set(before)))


def _arrival(mail: Message) -> datetime:
    return mail.arrived_at or mail.received_at


def _stored_by(mail: Message, last_poll: datetime | None) -> bool:
    return last_poll is not None and mail.received_at <= last_poll


def _may_be_before(mail: Message, answer: Message) -> bool:
    return _arrival(mail) <= _arrival(answer) or mail.internet_message_id in answer.references


def _before(answer: Message, received: list[Message], last_poll: datetime | None) -> list[Message]:
    """Return the mail that was in the mailbox when the person sent their answer."""
    sent_at = _arrival(answer)
    # Anyone can give a mail the Message-ID of another, so only the first mail with an id counts as named.
    first_with_id = {mail.internet_message_id: mail for mail in reversed(received)}
    named = {first_with_id[name] for name in answer.references if name in first_with_id}
    # The person's mail program may set the time in Sent from a clock that is slow. What came before a mail
    # that the answer names was there in any case.
    seen = [(_arrival(mail), mail.pk) for mail in named if mail.pk < answer.pk or _arrival(mail) <= sent_at]
    last_seen = max(seen, default=None)

    def is_before(mail: Message) -> bool:
        if mail in named:
            return True
        if answer.internet_message_id in mail.references:
            return False
        if last_seen and (_arrival(mail), mail.pk) < last_seen:
            return True
        if _arrival(mail) == sent_at:
            return _stored_by(mail, last_poll) and not _stored_by(answer, last_poll)
        # That clock may also be fast, but the answer cannot have been sent after we stored it.
        return _arrival(mail) < sent_at and (mail.pk < answer.pk or _arrival(mail) < answer.received_at)

    return [mail for mail in received if is_before(mail)]


def _place(answer: Message, before: list[Message], after: list[Message]) -> None:
    """Move the answer's `received_at` between the mail before and after it, since threads are in that order.

    Received mail keeps its time of storing, on which `since` relies.
    """
    earliest = max((mail.received_at + _MOMENT for mail in before), default=None)
    latest = min((mail.received_at - _MOMENT for mail in after), default=None)
    if earliest and latest and earliest > latest:
        return
    time = max(answer.received_at, earliest or answer.received_at)
    time = min(time, latest or time)
    if time != answer.received_at:
        answer.received_at = time
        answer.save(update_fields=["received_at"])

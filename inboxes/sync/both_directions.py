"""Corrects the direction of a mail that is both in Sent and in a folder that is read.

Such a mail is stored once, and its two copies can reach the mailbox in either order, with a poll in between.
Call these functions in a transaction that has locked the inbox.
"""

from collections.abc import Sequence
from email.utils import parseaddr

from django.db.models import Q, QuerySet

from inboxes import access, mime, unread
from inboxes.ingest import Parsed
from inboxes.models import Inbox, Message
from inboxes.signals import mail_stored
from inboxes.sync import sent
from integrations.lib import addresses
from integrations.models import Agent, Integration


def remove_sent_copies(inbox: Inbox, received: Sequence[Parsed]) -> None:
    """Delete the stored Sent copies of mail to the mailbox itself, so that it can be stored as new mail."""
    # A reply has covered mail and may have cancelled an agent's answer, so it stays a person's mail.
    to_itself = [
        one.mail
        for one in received
        if sent.is_to_itself(inbox, one.mail) and not sent.is_reply(one.mail) and not one.incoming.history
    ]
    if copies := _copies_of(to_itself, inbox.messages.filter(access.BY_PERSON)):
        _rows(copies).delete()


def stored_as_received(inbox: Inbox, from_sent: Sequence[Parsed]) -> list[Message]:
    """Return the received mail that these Sent copies show to be a colleague's, with the mailbox in Cc."""
    to_others = [one.mail for one in from_sent if not sent.is_to_itself(inbox, one.mail)]
    copies = _copies_of(to_others, inbox.messages.filter(access.RECEIVED, copy_of=None))
    # A person can also drag a customer's mail into Sent.
    own = _own_addresses(inbox) if copies else set()
    return [message for message in copies if message.sender in own]


def _copies_of(mails: Sequence[mime.ParsedMail], stored: QuerySet[Message]) -> list[Message]:
    """Find these mails among the stored ones. Anyone can copy a mail's identity, so more must match."""
    by_identity = {mail.identity: mail for mail in mails}
    copies = []
    for message in stored.filter(identity__in=by_identity).select_related("content").defer("content__raw"):
        mail = by_identity[message.identity]
        same_people = (message.to, message.cc) == (list(mail.to), list(mail.cc))
        same_words = (message.subject, message.content.text) == (mail.subject, mail.text)
        if same_people and same_words and bool(message.references) == sent.is_reply(mail):
            copies.append(message)
    return copies


def make_outbound(inbox: Inbox, messages: Sequence[Message], *, just_sent: bool) -> None:
    """Turn received mail into a person's mail. It must already count as answered."""
    if not messages:
        return
    _rows(messages).update(direction=Message.Direction.OUTBOUND, covered_by=None)
    access.index_recipients(_rows(messages))
    if just_sent:  # It may be an agent's draft, which is then sent.
        mail_stored.send(Message, inbox=inbox, messages=list(_rows(messages).order_by("pk")))
    unread.mark_read_for_all(_rows(messages))


def _rows(messages: Sequence[Message]) -> QuerySet[Message]:
    return Message.objects.filter(pk__in=[message.pk for message in messages])


def _own_addresses(inbox: Inbox) -> set[str]:
    ours = Integration.objects.filter(Q(inbox_id=inbox.pk) | Q(pk__in=inbox.agents.values("integration_id")))
    agents = Agent.objects.filter(integration__in=ours).exclude(from_address="")
    named = [*ours.values_list("from_address", flat=True), *agents.values_list("from_address", flat=True)]
    senders = [parseaddr(address)[1] for address in named]
    return {addresses.comparable(address) for address in (inbox.username, inbox.address, *senders) if address}

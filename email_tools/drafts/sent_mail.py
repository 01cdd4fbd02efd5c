"""Recognises drafts among the mail that people have sent, as that mail is stored.

This only notes which mail stands for which draft. `fate` changes the status once the draft has left Drafts.
"""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from email_tools.drafts import records, resemblance
from email_tools.models import FolderDraft
from inboxes import threads
from inboxes.models import Inbox, Message

State = FolderDraft.State

# How long after a draft was deleted a mail can still be taken for it by its subject and recipients alone.
_LOOK_ALIKE_FOR = timedelta(hours=1)
# The mail server's clock counts whole seconds, and may be behind ours.
_CLOCK_TOLERANCE = timedelta(seconds=30)


def join_look_alikes(inbox: Inbox, mails: Sequence[Message]) -> None:
    """Lead unsaved mail from Sent into the thread of the draft that it is, although no header says so.

    This is for a draft that starts a thread, and a mail program that keeps neither its Message-ID nor its
    References. The mail must have the subject and the To addresses of exactly one draft.
    """
    first_mails = [mail for mail in mails if mail.internet_message_id and not mail.references]
    if not first_mails:
        return
    waiting = Q(state__in=[State.APPENDING, State.STORED, State.EDITED, State.REMOVING, State.LEFT])
    just_deleted = Q(state=State.DELETED, message__events__at__gt=timezone.now() - _LOOK_ALIKE_FOR)
    unsent = records.drafts_of(inbox).filter(sent_mail=None, message__is_reply=False)
    drafts = list({draft.pk: draft for draft in unsent.filter(waiting | just_deleted)}.values())
    for mail in first_mails:
        alike = [one for one in drafts if _is_newer(mail, one) and resemblance.looks_like(mail, one.message)]
        # An agent may have written a draft again after the first was deleted.
        alike = [one for one in alike if one.state != State.DELETED] or alike
        if len(alike) == 1 and not _named_by(inbox, mail):
            threads.remember_draft(mail.internet_message_id, alike[0].message)
            drafts.remove(alike[0])


def note_sent(inbox: Inbox, mails: Sequence[Message]) -> None:
    """Note, on each draft that one of these stored mails from Sent stands for, which mail that is."""
    unsent = records.drafts_of(inbox).exclude(state=State.SENT)
    if not mails or not unsent.exists():
        return
    for mail in mails:
        named = _named_by(inbox, mail)
        if named and named.state != State.SENT:
            # A mail that was made from one draft says nothing about the others in its thread.
            if not names_draft(named):
                records.update(named, sent_mail=mail.uid)
            continue
        for draft in _in_thread(unsent, mail):
            if _is_newer(mail, draft):
                records.update(draft, sent_mail=mail.uid)


def mail_of(draft: FolderDraft) -> Message | None:
    """Return the person's mail that has been noted for the draft."""
    return Message.objects.filter(uid=draft.sent_mail).first() if draft.sent_mail else None


def names_draft(draft: FolderDraft) -> bool:
    """Return whether the mail that has been noted for the draft was certainly made from it."""
    mail = mail_of(draft)
    return mail is not None and resemblance.names(mail, draft)


def _named_by(inbox: Inbox, mail: Message) -> FolderDraft | None:
    """Return the draft whose Message-ID the mail has, or else has at the end of its References."""
    drafts = records.drafts_of(inbox)
    # The Message-IDs of a person's versions lead into the draft's thread.
    candidates = [
        *drafts.filter(message__uid__in=resemblance.named_uids(mail)),
        *(drafts.filter(message__thread_id=mail.thread_id) if mail.pk else ()),
    ]
    for name in resemblance.named_ids(mail):
        for draft in candidates:
            if name in resemblance.ids_of(draft):
                return draft
    return None


def _in_thread(drafts: QuerySet[FolderDraft], mail: Message) -> QuerySet[FolderDraft]:
    """Return the drafts in the mail's thread that have no mail yet, and that Mailward has not removed."""
    return drafts.filter(message__thread_id=mail.thread_id, sent_mail=None).exclude(state=State.REMOVED)


def _is_newer(mail: Message, draft: FolderDraft) -> bool:
    """Return whether a person wrote the mail after the draft. An out-of-office reply does not count."""
    written_at = draft.message.created_at
    if mail.automated or mail.received_at < written_at:
        return False
    return mail.arrived_at is None or mail.arrived_at >= written_at - _CLOCK_TOLERANCE

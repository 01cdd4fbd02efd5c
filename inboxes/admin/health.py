"""Says whether an inbox works now. Its `last_error` alone may be long past."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from inboxes.imap.oauth_errors import SIGN_IN_AGAIN
from inboxes.models import Inbox, PendingFetch
from inboxes.sync import poll_lease
from integrations.admin import markup
from integrations.admin.problems import Problem

# Polls are queued every minute, so one that is this late has no worker.
OVERDUE_AFTER = timedelta(minutes=15)
# How long a mail that could not be fetched from Resend is reported after the last attempt.
LOST_MAIL_SHOWN_FOR = timedelta(days=3)


def suspects(inboxes: QuerySet[Inbox]) -> QuerySet[Inbox]:
    """Return the inboxes that may have a problem, so that `problem_of` need not be asked about all."""
    late = Q(kind=Inbox.Kind.IMAP, next_poll_at__lt=timezone.now() - OVERDUE_AFTER)
    # A mailbox whose user is still to sign in for the first time needs nobody else.
    disconnected = Q(sign_in_again=True) | Q(oauth_refresh_token=None, last_checked_at__isnull=False)
    return inboxes.filter(
        Q(last_error__gt="") | Q(via__active=False) | late | disconnected & ~Q(oauth_app=None), active=True
    )


def problem_of(inbox: Inbox) -> Problem | None:
    if not inbox.active:
        return None
    if inbox.kind == Inbox.Kind.IMAP:
        return _consent_problem(inbox) or _polling_problem(inbox)
    if inbox.via and not inbox.via.active:
        return Problem("stopped", f"No mail arrives, because the inbox {inbox.via.name} is switched off.")
    if inbox.kind == Inbox.Kind.RESEND and inbox.last_error:
        return _fetching_problem(inbox)
    return None


def last_error(inbox: Inbox) -> str:
    """Return the inbox's last error with its time, or "" if it has none."""
    if inbox.last_error and inbox.last_checked_at:
        return f"{inbox.last_error} ({markup.when(inbox.last_checked_at)})"
    return inbox.last_error


def _consent_problem(inbox: Inbox) -> Problem | None:
    if inbox.consent_state in ("", "connected"):
        return None
    if SIGN_IN_AGAIN in inbox.last_error:
        return Problem("sign_in_again", last_error(inbox))
    if inbox.sign_in_again or inbox.last_checked_at:
        return Problem("sign_in_again", f"Mailward no longer has access to the mailbox. {SIGN_IN_AGAIN}")
    return Problem("not_connected", "The mailbox is not polled until its user signs in.")


def _polling_problem(inbox: Inbox) -> Problem | None:
    if inbox.last_error and inbox.next_poll_at is None and inbox.last_checked_at:
        # Its settings were saved, or a poll was asked for, after that error.
        return Problem("checking", f"A new poll is on its way. The one before it said: {last_error(inbox)}")
    if inbox.last_error:
        return Problem("failing", last_error(inbox))
    due_at = inbox.next_poll_at
    if due_at is None or due_at > timezone.now() - OVERDUE_AFTER:
        return None
    if poll_lease.leased_cursors().filter(pk=inbox.pk).exists():
        return None
    return Problem("overdue", f"A poll has been due since {markup.when(due_at)}. Check the poll worker.")


def _fetching_problem(inbox: Inbox) -> Problem | None:
    if PendingFetch.objects.filter(inbox=inbox, due_at__isnull=False, last_error__gt="").exists():
        return Problem("failing", last_error(inbox))
    if inbox.last_checked_at and inbox.last_checked_at > timezone.now() - LOST_MAIL_SHOWN_FOR:
        return Problem("failing", f"{last_error(inbox)} It is no longer tried.")
    return None

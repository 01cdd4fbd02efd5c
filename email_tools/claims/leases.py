"""Claims a thread for a worker, and issues the run token with which the worker answers it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from django.db import transaction

from activity.models import THREAD_CLAIMED, Activity
from email_tools.claims import queue
from email_tools.claims.queue import Wanted
from email_tools.threads import thread_state
from inboxes import access, waiting
from inboxes.models import Message
from integrations.auth import credentials
from integrations.auth.credentials import Caller
from integrations.auth.mail_runs import confined_run
from integrations.models import Run

# Parallel callers all find the same oldest thread. Each fetches several, to have the next one at hand.
_CANDIDATES = 20
# A thread also becomes claimable without new mail: when a lease runs out, a reply fails or a label is set.
_RECHECK_SECONDS = 1.0


@dataclass(frozen=True)
class Claim:
    """The mail that a worker is to answer, and its token for doing so."""

    mail: Message
    expires_at: datetime
    run_token: str = field(repr=False)


def claim(caller: Caller, wanted: Wanted, *, lease_seconds: int, wait_seconds: int) -> Claim | None:
    """Claim the oldest wanted thread. Return None if there is none within `wait_seconds`."""
    condition = waiting.Condition(
        inbox_ids=wanted.inbox_ids,
        is_met=lambda: bool(queue.oldest(wanted, 1)),
        key=("claim", wanted.label_key, wanted.verified_only),
        since=wanted.since,
        exclusive=True,
        recheck_seconds=_RECHECK_SECONDS,
        relies_on_idle=True,
    )
    attempt = partial(_claim_oldest, wanted=wanted, lease_seconds=lease_seconds)
    return waiting.wait_for(caller, attempt, condition, wait_seconds)


def _claim_oldest(caller: Caller, wanted: Wanted, lease_seconds: int) -> Claim | None:
    # The key or the agent may have lost a right while the call was waiting.
    credentials.require_issuer(caller)
    granted = access.inboxes(caller).filter(pk__in=wanted.inbox_ids)
    wanted = replace(wanted, inbox_ids=tuple(granted.values_list("pk", flat=True)))

    while candidates := queue.oldest(wanted, _CANDIDATES):
        for thread_pk in candidates:
            if claimed := _claim_thread(caller, wanted, thread_pk, lease_seconds):
                return claimed
    return None


def _claim_thread(caller: Caller, wanted: Wanted, thread_pk: int, lease_seconds: int) -> Claim | None:
    """Claim this thread, or return None if it is no longer claimable."""
    with transaction.atomic():
        # After waiting for a rival's lock, the database tests the thread against the filter again.
        still_claimable = queue.claimable(wanted).filter(pk=thread_pk, inbox_id__in=wanted.inbox_ids)
        thread = still_claimable.select_for_update().first()
        if thread is None:
            return None
        mail = thread_state.newest_claimable(thread)
        if mail is None:
            thread_state.refresh(thread)  # Takes it out of the queue, so that it holds up no other.
            return None
        facts = access.facts_for_run(mail)
        if wanted.verified_only and not facts.passes_verified_only:
            thread_state.refresh(thread)  # Its sender has been made a relay since it arrived.
            return None

        run = confined_run(facts, agent_id=caller.agent.pk, context=caller.context)
        run.key = caller.key
        run.save()
        value, token = credentials.add_token(run, lease_seconds)
        thread_state.set_claimed(thread, mail, until=token.expires_at)
        _log(run, mail, caller.agent.name)
        # If the caller has gone away, roll back, so that none of the mail's claims is used up.
        waiting.require_connected()
    return Claim(mail, token.expires_at, value)


def _log(run: Run, mail: Message, agent_name: str) -> None:
    """Log the claim, without a webhook. A listener for `*` would otherwise be told of every claim."""
    Activity.objects.create(
        type=THREAD_CLAIMED,
        agent_id=run.agent_id,
        context=run.context,
        subscriber=run.subscriber,
        inbox_id=mail.inbox_id,
        mail_id=mail.uid,
        data={
            "thread_id": str(mail.thread_id),
            "inbox": mail.inbox.name,
            "agent": agent_name,
            "subject": mail.subject,
            "attempt": mail.claim_count,
        },
    )

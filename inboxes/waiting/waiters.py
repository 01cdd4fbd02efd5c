"""A waiting call, what it waits for, and the limits on how many may wait."""

import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from inboxes.waiting.new_mail import NewMail
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal

# Each limit is for one web process. An agent's confined tokens have a share of their own, so that the public
# cannot keep the agent itself from waiting.
MAX_WAITERS = 1000
MAX_FOR_AGENT = 250
MAX_FOR_CONFINED_RUN = 10


@dataclass(frozen=True)
class Condition:
    """What a call waits for. The watcher uses it to decide which calls are worth running again."""

    # The inboxes in which new mail may end the wait. Polled mailboxes among them are checked more often.
    inbox_ids: tuple[int, ...]
    # A quick check that changes nothing. It runs in the watcher's thread, after new mail has arrived.
    is_met: Callable[[], bool]
    # Calls with equal keys wait for the same thing, apart from `since`. The watcher checks only one of them:
    # the one with the earliest `since`.
    key: Hashable
    since: datetime
    # True if a call uses up what it finds. Calls with the same key are then run one after another, and only
    # while the condition is still met.
    exclusive: bool
    # Also check this often, for a condition that can become true without new mail.
    recheck_seconds: float | None = None
    # A test without queries. `is_met` is skipped if this returns False for all the new mail.
    could_match: Callable[[NewMail], bool] | None = None
    # True if a mailbox with an IDLE connection needs no extra polls. This is for calls that wait all day.
    relies_on_idle: bool = False


@dataclass(eq=False)
class Waiter:
    """A request that the web server has set aside."""

    caller: Caller
    condition: Condition
    # From the request's first run, so that an argument such as "5 minutes ago" keeps its meaning.
    attempt: Callable[[Caller], Any]
    # In the time of `time.monotonic`, as is `checked_at`.
    deadline: float
    # Makes the web server run the request again. Any thread may call it.
    wake: Callable[[], object]
    # For each inbox, the id of its newest mail when the call was last checked.
    seen: dict[int, int]
    checked_at: float = field(default_factory=time.monotonic)
    # True from when it is woken until it has been set aside again.
    running: bool = False


def require_room(caller: Caller, waiters: Iterable[Waiter]) -> None:
    """Raise `rate_limited` if one more call of this caller would be too many."""
    others = [waiter.caller for waiter in waiters]
    in_share = [one for one in others if one.agent.pk == caller.agent.pk and one.confined == caller.confined]
    if caller.confined and sum(one.identity == caller.identity for one in in_share) >= MAX_FOR_CONFINED_RUN:
        raise _too_many("with this token", MAX_FOR_CONFINED_RUN)
    if len(in_share) >= MAX_FOR_AGENT:
        raise _too_many("for this agent", MAX_FOR_AGENT)
    if len(others) >= MAX_WAITERS:
        raise _too_many("on this server", MAX_WAITERS)


def _too_many(where: str, limit: int) -> Refusal:
    return Refusal(
        "rate_limited",
        f"{limit} calls are already waiting {where}, which is the limit.",
        hint="Call again when one of them has returned.",
        limit=limit,
        retry_after=5,
    )

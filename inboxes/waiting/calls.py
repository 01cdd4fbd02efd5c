"""`wait_for`, and what it needs to know about the request that it runs in."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from inboxes.sync import polls
from inboxes.waiting import new_mail
from inboxes.waiting.waiters import Condition, Waiter
from inboxes.waiting.watcher import Watcher
from integrations.auth import credentials
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal

Found = TypeVar("Found")

# Many proxies and clients give up on a response after 60 seconds.
MAX_SECONDS = 55
_BLOCKING_PAUSE_SECONDS = 0.5


class Suspended(BaseException):
    """Asks the web server to set the request aside, and to run it again when its waiter is woken.

    This derives from BaseException so that the `except Exception` handlers of the views and of Django do not
    catch it.
    """


@dataclass
class WebRequest:
    """What the web server keeps from one run of a request to the next."""

    watcher: Watcher
    wake: Callable[[], object]
    is_disconnected: Callable[[], bool]
    waiter: Waiter | None = None


# None outside our web server, such as in `mailward call` or Django's test client.
current_request: ContextVar[WebRequest | None] = ContextVar("current_request", default=None)
_forbidden_by: ContextVar[Refusal | None] = ContextVar("forbidden_by", default=None)


def wait_for(
    caller: Caller, attempt: Callable[[Caller], Found | None], condition: Condition, seconds: float
) -> Found | None:
    """Call `attempt` until it returns something, and return that. Return None once `seconds` have passed.

    `attempt` gets the caller as it is at that moment, and must check that it is still allowed what it asks
    for. This raises `rate_limited` if too many calls are waiting, and `unavailable` if the server stops.
    """
    request = current_request.get()
    if request and request.waiter:
        attempt, deadline, seen = request.waiter.attempt, request.waiter.deadline, request.waiter.seen
    else:
        deadline = time.monotonic() + seconds
        # Do this before the attempt, so that mail which arrives just after it counts as new.
        seen = new_mail.newest_ids(condition.inbox_ids)

    require_connected()
    # Read the clock first, so that a call never times out without a look at the end of its time.
    is_last_attempt = time.monotonic() >= deadline
    found = attempt(caller)
    if found is not None or is_last_attempt:
        return found
    if refusal := _forbidden_by.get():
        raise refusal
    if request is None:
        return _block(caller, attempt, condition, deadline)
    if request.waiter is None:
        request.waiter = Waiter(caller, condition, attempt, deadline, request.wake, seen)
    request.watcher.add(request.waiter)
    raise Suspended


def require_connected() -> None:
    """Raise a refusal if the client has disconnected.

    An attempt that uses something up calls this last in its transaction, which then rolls back.
    """
    request = current_request.get()
    if request and request.is_disconnected():
        raise Refusal("unavailable", "The client has closed its connection.", hint="Call again.")


@contextmanager
def forbidden(refusal: Refusal) -> Iterator[None]:
    """Raise this refusal in place of waiting, for a request that must not run twice."""
    token = _forbidden_by.set(refusal)
    try:
        yield
    finally:
        _forbidden_by.reset(token)


def _block(
    caller: Caller, attempt: Callable[[Caller], Found | None], condition: Condition, deadline: float
) -> Found | None:
    """Wait in this thread, where there is no web server to set the call aside."""
    while (seconds_left := deadline - time.monotonic()) > 0:
        polls.poll_for_waiters(condition.inbox_ids, relies_on_idle=condition.relies_on_idle)
        time.sleep(min(seconds_left, _BLOCKING_PAUSE_SECONDS))
        found = attempt(credentials.reload(caller))
        if found is not None:
            return found
    return None

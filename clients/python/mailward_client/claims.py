"""The claim loop, which asks Mailward for open threads and passes each one to a handler."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import Any, TypedDict

from .transport import Unreachable

logger = logging.getLogger("mailward_client")

# A loop that is told to stop first lets its waiting call end, so this is also how long stopping can take.
DEFAULT_WAIT_SECONDS = 10
SHORTEST_PAUSE = 1.0
LONGEST_PAUSE = 60.0
# Refusals that pass by themselves. Any other needs a person, for example to replace a revoked key.
_TEMPORARY = ("rate_limited", "unavailable", "internal_error")


class Claim(TypedDict):
    thread_id: str
    message_id: str
    expires_at: str


class ClaimOptions(TypedDict, total=False):
    inbox: str
    label: str
    since: str
    lease_seconds: int
    wait_seconds: int
    verified_only: bool


class ClaimRefused(Exception):
    """The server refused a claim for a reason that asking again will not change."""

    def __init__(self, refusal: dict[str, Any]) -> None:
        super().__init__(f"{refusal['code']}: {refusal['error']}")
        self.refusal = refusal


class Pauses:
    """Decides how many seconds the loop pauses before its next claim.

    It also backs off when the handler fails. A mail is claimed only three times, so a worker whose model is
    down must not race through the inbox and use up the claims of every mail.
    """

    def __init__(self) -> None:
        self._backoff = SHORTEST_PAUSE

    def after_success(self) -> float:
        self._backoff = SHORTEST_PAUSE
        return 0

    def after_failure(self) -> float:
        pause = self._backoff
        self._backoff = min(pause * 2, LONGEST_PAUSE)
        return pause

    def after_no_claim(self, result: dict[str, Any], seconds_taken: float) -> float:
        """Handle an empty result or a refusal. Raises ClaimRefused if the refusal will last."""
        if "error" not in result:
            self.after_success()
            # With `wait_seconds=0` the server answers at once, and the loop must not spin.
            return max(0, SHORTEST_PAUSE - seconds_taken)
        if result["code"] not in _TEMPORARY:
            raise ClaimRefused(result)
        logger.warning("Could not claim a thread: %s", result["error"])
        return max(self.after_failure(), float(result["details"].get("retry_after", 0)))


def run(
    claim: Callable[[], dict[str, Any]], handle: Callable[[str, Claim], object], stop: threading.Event
) -> None:
    """Call `handle(run_token, claim)` for each claim, until `stop` is set."""
    pauses = Pauses()

    def step() -> float:
        began = monotonic()
        try:
            result = claim()
        except Unreachable as error:
            logger.warning("Could not claim a thread: %s", error)
            return pauses.after_failure()
        if not result.get("claim"):
            return pauses.after_no_claim(result, monotonic() - began)
        try:
            handle(result["run_token"], result["claim"])
        except Exception:
            logger.exception("The handler failed for the mail %s", result["claim"]["message_id"])
            return pauses.after_failure()
        return pauses.after_success()

    while not stop.is_set():
        stop.wait(step())


async def run_async(
    claim: Callable[[], Awaitable[dict[str, Any]]],
    handle: Callable[[str, Claim], Awaitable[object]],
    stop: asyncio.Event,
) -> None:
    """The async version of `run`."""
    pauses = Pauses()

    async def step() -> float:
        began = monotonic()
        try:
            result = await claim()
        except Unreachable as error:
            logger.warning("Could not claim a thread: %s", error)
            return pauses.after_failure()
        if not result.get("claim"):
            return pauses.after_no_claim(result, monotonic() - began)
        try:
            await handle(result["run_token"], result["claim"])
        except Exception:
            logger.exception("The handler failed for the mail %s", result["claim"]["message_id"])
            return pauses.after_failure()
        return pauses.after_success()

    while not stop.is_set():
        pause = await step()
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), pause)

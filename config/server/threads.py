"""The threads that run Django."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from integrations.lib.errors import Refusal
from integrations.lib.waiting import give_up_slot

Result = TypeVar("Result")


class RequestThreads:
    """Runs up to `slots` requests at a time, in order of arrival. Create it on a running event loop.

    A request that is inside `long_wait` keeps its thread but frees its slot. The pool has `max_waiting`
    spare threads for that, so slow calls cannot hold up the others.
    """

    def __init__(self, name: str, slots: int, max_waiting: int = 0) -> None:
        self._loop = asyncio.get_running_loop()
        self._slots = asyncio.Semaphore(slots)
        self._spare_threads = threading.Semaphore(max_waiting)
        self._pool = ThreadPoolExecutor(
            slots + max_waiting, name, initializer=lambda: give_up_slot.set(self._without_slot)
        )

    async def run(self, function: Callable[[], Result]) -> Result:
        async with self._slots:
            return await self._loop.run_in_executor(self._pool, function)

    def shutdown(self) -> None:
        self._pool.shutdown()

    @contextmanager
    def _without_slot(self) -> Iterator[None]:
        """This runs in a request's thread, so it must leave the asyncio semaphore to the event loop."""
        if not self._spare_threads.acquire(blocking=False):
            raise Refusal(
                "unavailable",
                "Too many slow calls are waiting already.",
                hint="Try the same call again in a moment.",
                retry_after=5,
            )
        self._loop.call_soon_threadsafe(self._slots.release)
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(self._slots.acquire(), self._loop).result()
            self._spare_threads.release()

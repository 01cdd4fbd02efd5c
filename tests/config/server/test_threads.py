"""A request that waits for long gives its slot to the next request."""

import asyncio
import threading

import pytest

from config.server.threads import RequestThreads
from integrations.lib.errors import Refusal
from integrations.lib.waiting import long_wait


def test_waiting_requests_free_their_slot_up_to_a_limit():
    done = threading.Event()

    def wait():
        with long_wait():
            return done.wait(30)

    async def requests():
        threads = RequestThreads("test", slots=1, max_waiting=3)
        for _ in range(2):  # The second round shows that the first gave everything back.
            done.clear()
            waiting = [asyncio.create_task(threads.run(wait)) for _ in range(3)]
            assert await asyncio.create_task(threads.run(lambda: "served")) == "served"
            with pytest.raises(Refusal, match="Too many"):
                await threads.run(wait)
            assert not any(task.done() for task in waiting)
            done.set()
            assert await asyncio.gather(*waiting) == [True] * 3
        threads.shutdown()

    asyncio.run(requests())


def test_other_requests_keep_their_slot():
    done, order = threading.Event(), []

    async def requests():
        threads = RequestThreads("test", slots=1, max_waiting=3)
        first = asyncio.create_task(threads.run(lambda: done.wait(0.05) or order.append("first")))
        second = asyncio.create_task(threads.run(lambda: order.append("second")))
        await asyncio.gather(first, second)
        threads.shutdown()

    asyncio.run(requests())
    assert order == ["first", "second"]

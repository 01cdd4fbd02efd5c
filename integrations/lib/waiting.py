"""Lets a request wait for seconds without keeping other requests from running."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from integrations.lib.db import release

# The web server sets this in its request threads (config/server/threads.py). Elsewhere, such as in
# `mailward call`, there is no slot to give up.
give_up_slot: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar(
    "give_up_slot", default=nullcontext
)


@contextmanager
def long_wait() -> Iterator[None]:
    """Give this request's database connection and its slot in the web server to others during the block.

    Raises the `unavailable` refusal if too many requests are waiting already. Do not use it inside a
    transaction, or inside another `long_wait`.
    """
    release()
    with give_up_slot.get()():
        try:
            yield
        finally:
            release()  # Getting a slot back can take a while too.

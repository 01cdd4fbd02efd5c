"""Reads the next batches of mail in a second thread, while the poll's own thread stores one.

Python runs only one thread at a time. If the second thread parsed as soon as it could, it would hold up the
storing thread between its small queries, and have nothing left to do while the database writes the batch. It
therefore fetches at once, but parses only while the storing thread waits.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from inboxes.ingest import Parsed

# The mails of a batch that could be fetched, and the error that stopped the batch, if any.
ReadBatch = tuple[list[Parsed], Exception | None]


class Prefetcher:
    """A queue of batches that are being read. Its thread uses the IMAP connection unless it is empty."""

    def __init__(self) -> None:
        self.may_parse = Event()
        self._thread = ThreadPoolExecutor(1)
        self._batches: deque[Future[ReadBatch]] = deque()

    def __len__(self) -> int:
        return len(self._batches)

    def add(self, read: Callable[[], ReadBatch]) -> None:
        previous = self._batches[-1] if self._batches else None
        self._batches.append(self._thread.submit(_unless_failed, previous, read))

    def take(self) -> ReadBatch:
        """Wait for the oldest batch, and return it."""
        with self.parsing():
            return self._batches.popleft().result()

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """Let the second thread parse during this block."""
        self.may_parse.set()
        try:
            yield
        finally:
            self.may_parse.clear()

    def close(self) -> None:
        """Wait for the batch that is being read, and drop the others."""
        with self.parsing():
            self._thread.shutdown(cancel_futures=True)


def _unless_failed(previous: Future[ReadBatch] | None, read: Callable[[], ReadBatch]) -> ReadBatch:
    """Read nothing more after a batch has failed. A server that throttles must not be asked again."""
    if previous and (error := previous.result()[1]):
        return [], error
    return read()

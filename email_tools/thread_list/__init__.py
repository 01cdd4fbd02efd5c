"""Finds the threads that list_threads shows, latest activity first.

`whole_inboxes` does it for a caller that reads all its agent's mail, with `searching` for a search.
`one_subscriber` does it for a caller that reads only some. Both search the agent's own mail with
`sent_search`. `cursors` encodes where a page ended.
"""

from email_tools.thread_list import one_subscriber, whole_inboxes
from email_tools.thread_list.types import Filters, Listed, Position
from email_tools.threads import thread_access
from integrations.auth.credentials import Caller

__all__ = ["Filters", "Listed", "Position", "latest"]


def latest(caller: Caller, filters: Filters, count: int) -> list[Listed]:
    """Return the first `count` threads that pass the filters and have mail that the caller may read."""
    if thread_access.is_restricted(caller):
        return one_subscriber.latest(caller, filters, count)
    return whole_inboxes.latest(caller, filters, count)

"""What a list of threads is asked for, and what it gives."""

from dataclasses import dataclass
from datetime import datetime

from email_tools.threads.thread_outline import Outline


@dataclass(frozen=True, order=True)
class Position:
    """A thread's place in a list, where the greatest comes first. No two threads have the same."""

    activity_at: datetime
    # Mails that one poll stores have the same time, so these two break ties.
    # `mail_pk` is 0 except in a subscriber's list, whose order must depend on their own mail alone.
    mail_pk: int
    thread_pk: int


@dataclass(frozen=True)
class Filters:
    # None stands for the threads that the agent started, and that have no inbox yet.
    inbox_ids: list[int | None]
    status: str | None = None
    # In the form of `inboxes.fields.label_key`.
    label: str | None = None
    # An address or "@domain".
    address: str | None = None
    search: str | None = None
    since: datetime | None = None
    before: datetime | None = None
    automated: bool | None = None
    unread_only: bool = False
    # Where the previous page ended.
    after: Position | None = None


@dataclass(frozen=True)
class Listed:
    position: Position
    outline: Outline

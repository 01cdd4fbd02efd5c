"""The Celery tasks for mailboxes: IMAP polls and writes, fetches from Resend, and rebuilding search entries.

Each task imports its work when it runs, because that code imports this module to wake the tasks.
"""

from integrations.queue.wakeups import task, wake


@task("inboxes.poll_due")
def sweep_polls() -> None:
    """Wake `poll` for every mailbox that is due."""
    from inboxes.sync import polls

    polls.wake_due()


@task("inboxes.poll")
def poll(inbox_id: int) -> None:
    """Poll one mailbox if it is due, and queue another poll if mail is left."""
    from inboxes.sync import polls

    result = polls.poll(polls.due(), inbox_id)
    if result and result.more:
        wake(poll, inbox_id)


@task("inboxes.sweep_history")
def sweep_history() -> None:
    """Wake `import_history` for every mailbox whose import is due."""
    from inboxes.sync import history

    history.wake_due()


@task("inboxes.import_history")
def import_history(inbox_id: int) -> None:
    """Import one mailbox's older mail for a while."""
    from inboxes.sync import history_import

    history_import.run(inbox_id)


@task("inboxes.sweep_write_back")
def sweep_write_back() -> None:
    """Wake `write_back` for every mailbox with a job to run."""
    from inboxes.writeback import dispatcher

    dispatcher.wake_due()


@task("inboxes.write_back")
def write_back(inbox_id: int) -> None:
    """Make the queued changes in one mailbox."""
    from inboxes.writeback import dispatcher

    dispatcher.run(inbox_id)


@task("inboxes.sweep_notices")
def sweep_pending_fetches() -> None:
    """Wake `fetch_pending` for every inbox with a due fetch."""
    from inboxes.inbound import pending_fetches

    pending_fetches.wake_due()


@task("inboxes.fetch_notices")
def fetch_pending(inbox_id: int) -> None:
    """Fetch from Resend the mail that it has announced for one inbox."""
    from inboxes.inbound.pending_fetches import PendingFetchDispatcher

    PendingFetchDispatcher(inbox_id).run()


@task("inboxes.rebuild_search_entries")
def rebuild_search_entries() -> None:
    """Rebuild outdated search entries for a few seconds."""
    from inboxes.search import reindex

    reindex.run()

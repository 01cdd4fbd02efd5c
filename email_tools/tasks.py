"""The Celery tasks of the outbox and of erasures.

Each task imports its work when it runs, because that code imports this module to wake the tasks.
"""

from integrations.queue.wakeups import task, wake


@task("email_tools.sweep")
def sweep() -> None:
    """Wake the other tasks for all mail and erasures that are due, and cancel mail that nobody approved."""
    from email_tools.models import Erasure
    from email_tools.outbox.sweep import sweep
    from integrations.queue import leases

    sweep()
    if leases.due(Erasure.objects.all()).exists():
        wake(erase, 0)


@task("email_tools.send")
def send(integration_id: int) -> None:
    """Send one integration's due mail."""
    from email_tools.outbox.worker import SendDispatcher

    SendDispatcher(integration_id).run()


@task("email_tools.fetch")
def fetch_attachments(integration_id: int) -> None:
    """Download the attachment URLs of one integration's approved mail."""
    from email_tools.outbox.fetching import FetchDispatcher

    FetchDispatcher(integration_id).run()


@task("email_tools.follow_up")
def reconcile(integration_id: int) -> None:
    """Ask the provider whether it has mail whose outcome is unknown, and for sent mail's Message-ID."""
    from email_tools.outbox.reconcile import ReconcileDispatcher

    ReconcileDispatcher(integration_id).run()


@task("email_tools.erase")
def erase(_key: int) -> None:
    """Run the deletions and erasures that are due. One task does them all, so the key is always 0."""
    from email_tools.erasure import worker

    worker.run_due()

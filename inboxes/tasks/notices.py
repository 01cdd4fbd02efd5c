from celery import shared_task

from inboxes.inbound import pending_fetches


@shared_task(name="inboxes.sweep_notices")
def sweep_notices() -> None:
    pending_fetches.wake_due()


@shared_task(name="inboxes.fetch_notices")
def fetch_notices(inbox_id: int) -> None:
    pending_fetches.PendingFetchDispatcher(inbox_id).run()

from celery import shared_task

from inboxes import notices


@shared_task(name="inboxes.sweep_notices")
def sweep_notices() -> None:
    notices.wake_due()


@shared_task(name="inboxes.fetch_notices")
def fetch_notices(inbox_id: int) -> None:
    notices.NoticeLane(inbox_id).run()

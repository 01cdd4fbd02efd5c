from celery import shared_task

from inboxes.sync import polls
from integrations.queue.wakeups import wake


@shared_task(name="inboxes.poll_due")
def poll_due() -> None:
    polls.wake_due()


@shared_task(name="inboxes.poll")
def poll(inbox_id: int) -> None:
    result = polls.poll(polls.due(), inbox_id)
    if result and result.more:
        wake("inboxes.poll", inbox_id)

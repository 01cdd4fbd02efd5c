from celery import shared_task

from email_tools.outbox import sweep as sweeping
from email_tools.outbox.fetching import FetchLane
from email_tools.outbox.reconcile import FollowUpLane
from email_tools.outbox.worker import SendLane


@shared_task(name="email_tools.sweep")
def sweep() -> None:
    sweeping.sweep()


@shared_task(name="email_tools.send")
def send(integration_id: int) -> None:
    SendLane(integration_id).run()


@shared_task(name="email_tools.fetch")
def fetch(integration_id: int) -> None:
    FetchLane(integration_id).run()


@shared_task(name="email_tools.follow_up")
def follow_up(integration_id: int) -> None:
    FollowUpLane(integration_id).run()

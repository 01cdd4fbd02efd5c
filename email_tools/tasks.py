from celery import shared_task

from email_tools.outbox import sweep as sweeping
from email_tools.outbox.fetching import FetchDispatcher
from email_tools.outbox.reconcile import ReconcileDispatcher
from email_tools.outbox.worker import SendDispatcher


@shared_task(name="email_tools.sweep")
def sweep() -> None:
    sweeping.sweep()


@shared_task(name="email_tools.send")
def send(integration_id: int) -> None:
    SendDispatcher(integration_id).run()


@shared_task(name="email_tools.fetch")
def fetch(integration_id: int) -> None:
    FetchDispatcher(integration_id).run()


@shared_task(name="email_tools.follow_up")
def follow_up(integration_id: int) -> None:
    ReconcileDispatcher(integration_id).run()

from celery import shared_task

from integrations import heartbeats


@shared_task(name="integrations.heartbeat")
def heartbeat(part: str) -> None:
    heartbeats.note(part)

from celery import shared_task


@shared_task(name="integrations.heartbeat")
def heartbeat(part: str) -> None:
    """Does nothing: a worker records this task on arrival. See `heartbeats.record_on_arrival`."""

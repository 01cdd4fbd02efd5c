"""The Celery task that carries heartbeats through the broker."""

from integrations.queue.wakeups import task


@task("integrations.heartbeat")
def heartbeat(part: str) -> None:
    """Do nothing. A worker records this task as it arrives: see `heartbeats.record_on_arrival`."""

from celery import shared_task

from config.ops import housekeeping


@shared_task(name="config.tidy")
def tidy() -> None:
    housekeeping.tidy()

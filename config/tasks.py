"""The Celery task for periodic clean-up."""

from integrations.queue.wakeups import task


@task("config.tidy")  # The task keeps its released name.
def clean_up() -> None:
    """Delete data that has expired or is past its retention period."""
    # Imported late, because every process loads this module at start and only one runs the task.
    from config.ops import housekeeping

    housekeeping.clean_up()

"""The Celery tasks for periodic upkeep."""

from integrations.queue.wakeups import task


@task("config.tidy")  # The task keeps its released name.
def clean_up() -> None:
    """Delete data that has expired or is past its retention period."""
    # Imported late, because every process loads this module at start and only one runs the task.
    from config.ops import housekeeping

    housekeeping.clean_up()


@task("config.index_sent_mail")
def index_sent_mail() -> None:
    """Add older sent mail to the search index. The task is in this app so that it delays no send."""
    from email_tools import sent_index

    sent_index.fill()

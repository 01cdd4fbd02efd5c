"""The Celery tasks for outgoing webhooks and schedules.

Each task imports its work when it runs, because that code imports this module to wake the tasks.
"""

from integrations.queue.wakeups import task


@task("activity.sweep")
def sweep() -> None:
    """Wake `deliver` for every endpoint with a due webhook, and fire the schedules that are due."""
    from activity import schedules
    from activity.webhooks import delivery

    delivery.wake_due()
    schedules.fire_due()


@task("activity.deliver")
def deliver(endpoint_id: int) -> None:
    """Send the due webhooks of one listener or schedule."""
    from activity.webhooks.delivery import DeliveryDispatcher

    DeliveryDispatcher(endpoint_id).run()


@task("activity.count_mail")
def count_mail() -> None:
    """Bring the counts behind the front page's chart up to date."""
    from activity import mail_counts

    mail_counts.update()

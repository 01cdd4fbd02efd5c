from celery import shared_task

from activity import schedules
from activity.webhooks import delivery


@shared_task(name="activity.sweep")
def sweep() -> None:
    delivery.wake_due()
    schedules.fire_due()


@shared_task(name="activity.deliver")
def deliver(endpoint_id: int) -> None:
    delivery.DeliveryDispatcher(endpoint_id).run()

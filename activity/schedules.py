"""Fires schedules. Each scheduled time fires once, even if several beat processes are running."""

from django.db import transaction
from django.utils import timezone

from activity import cron
from activity.log import Entry, record_all
from activity.models import Activity, Schedule
from activity.webhooks import delivery
from integrations.lib.times import iso
from integrations.models import Context, Run


def fire_due() -> None:
    due = Schedule.objects.filter(active=True, next_fire_at__lte=timezone.now())
    for schedule in due.select_related("agent"):
        fire(schedule)


@transaction.atomic
def fire(schedule: Schedule) -> None:
    """Queue the schedule's webhook and set its next time. If its agent is switched off, skip this time."""
    now = timezone.now()
    # Count from now, so that all the times missed during an outage fire only once.
    upcoming = cron.next_time(schedule.cron, schedule.timezone, now)
    # Of two workers that loaded the same due schedule, only the first can update this row.
    unfired = Schedule.objects.filter(pk=schedule.pk, next_fire_at=schedule.next_fire_at)
    agent = schedule.agent
    if agent is None or not agent.active:
        unfired.update(next_fire_at=upcoming)
    elif unfired.update(next_fire_at=upcoming, last_fired_at=now):
        previous = schedule.last_fired_at and iso(schedule.last_fired_at)
        data = {"schedule": schedule.name, "agent": agent.name, "previous_fired_at": previous}
        fired = Activity(type="schedule.fired", at=now, agent=agent, context=Context.SCHEDULER, data=data)
        record_all([Entry(fired)])
        run = Run(agent=agent, endpoint_id=schedule.pk, context=Context.SCHEDULER)
        delivery.queue([delivery.prepare(schedule, fired, {"prompt": schedule.prompt}, run)])

"""Limits how many refusals and failures are logged, since a caller can cause any number of them."""

from datetime import timedelta

from django.utils import timezone

from activity.models import (
    CALL_REFUSED,
    HISTORY_FAILED,
    HOOK_REFUSED,
    IDLE_FAILED,
    LOGIN_FAILED,
    WRITE_FAILED,
    Activity,
    LogQuota,
)
from integrations.lib.text import one_line

# For each limited type, two keys of `data`: the name of the agent, inbox or user, and the error message.
LIMITED_TYPES = {
    "email.refused": ("agent", "detail"),
    CALL_REFUSED: ("agent", "detail"),
    HOOK_REFUSED: ("name", "detail"),
    LOGIN_FAILED: ("name", "detail"),
    "inbox.poll_failed": ("inbox", "error"),
    HISTORY_FAILED: ("inbox", "error"),
    IDLE_FAILED: ("inbox", "error"),
    WRITE_FAILED: ("inbox", "error"),
}
# The limit applies to each inbox, and to each agent and refusal code, so that one flood hides no other.
ENTRIES_PER_HOUR = 20


def admit(activity: Activity) -> bool:
    """Count an unsaved entry, and return whether to log it. Call this in a transaction.

    The first entry over the limit is logged with a note that more follow. The first entry of the
    next hour says how many were left out.
    """
    if activity.type not in LIMITED_TYPES:
        return True
    name_key, message_key = LIMITED_TYPES[activity.type]
    data, now = activity.data, timezone.now()
    name = data.get(name_key) or activity.actor[:100]  # A management key has no agent.
    quota, _ = LogQuota.objects.select_for_update().get_or_create(
        type=activity.type, name=name, code=data.get("code", "")
    )
    # The message can quote what the caller sent, at any length.
    data[message_key] = one_line(data[message_key], 1000)
    if quota.hour_started_at <= now - timedelta(hours=1):
        left_out = quota.count_this_hour - (ENTRIES_PER_HOUR + 1)
        if left_out > 0:
            data["earlier_not_logged"] = left_out
        quota.hour_started_at, quota.count_this_hour = now, 0
    quota.count_this_hour += 1
    quota.total += 1
    quota.save()

    if quota.count_this_hour == ENTRIES_PER_HOUR + 1:
        data["more_not_logged"] = True
        note = f"More than {ENTRIES_PER_HOUR} like this within an hour: the rest are counted, but not logged."
        data[message_key] = f"{note} {data[message_key]}"
    return quota.count_this_hour <= ENTRIES_PER_HOUR + 1


def logged_within_hour(type: str, name: str, code: str) -> bool:
    """For an entry that is logged only once an hour: return whether it has been. This writes nothing."""
    recent = LogQuota.objects.filter(hour_started_at__gt=timezone.now() - timedelta(hours=1))
    return recent.filter(type=type, name=name, code=code).exists()


def start_hour(type: str, name: str, code: str) -> bool:
    """Note that such an entry is being logged now. Return False if another process was quicker."""
    now = timezone.now()
    quota, created = LogQuota.objects.get_or_create(type=type, name=name, code=code)
    over = LogQuota.objects.filter(pk=quota.pk, hour_started_at__lte=now - timedelta(hours=1))
    return created or bool(over.update(hour_started_at=now))

"""The front page's chart of mail per day. The days are those of the viewer's time zone."""

from datetime import UTC, datetime, time, timedelta
from typing import Any

from django.http import HttpRequest
from django.utils import timezone

from activity import mail_counts
from inboxes.admin.scope import visible_inboxes
from integrations.admin import scope

DAYS = 14
SERIES = {
    "sent": "email.sent",
    "received": "message.received",
    "bounced": "email.bounced",
    "refused": "email.refused",
}


def context(request: HttpRequest) -> dict[str, Any]:
    today, zone = timezone.localdate(), timezone.get_current_timezone()
    # One more than are shown: tomorrow's midnight ends today.
    dates = [today - timedelta(days=ago) for ago in range(DAYS - 1, -2, -1)]
    midnights = [datetime.combine(date, time(), zone).astimezone(UTC) for date in dates]
    if scope.is_admin(request):
        counted = mail_counts.per_day(midnights)
    else:
        agent_ids = list(scope.visible_agents(request).values_list("pk", flat=True))
        inbox_ids = list(visible_inboxes(request).values_list("pk", flat=True))
        counted = mail_counts.per_day(midnights, agent_ids, inbox_ids)
    days = [{name: counts[type] for name, type in SERIES.items()} for counts in counted]
    top = max(count for counts in days for count in counts.values())
    return {
        "zone": timezone.get_current_timezone_name(),
        "top": top,
        "totals": [(name, type, sum(day[name] for day in days)) for name, type in SERIES.items()],
        "days": [
            (date, [(name, count, count and max(100 * count // top, 2)) for name, count in counts.items()])
            for date, counts in zip(dates, days, strict=False)
        ],
    }

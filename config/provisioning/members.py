"""The "Members" group. integrations.admin.scope narrows its permissions to the rows that a member owns."""

from typing import Any

from django.contrib.auth.models import Group, Permission

GROUP = "Members"
_PERMISSIONS = [
    *(f"{verb}_inbox" for verb in ("view", "add", "change", "delete")),
    *(f"view_{model}" for model in ("message", "outboundmessage", "agent", "activity")),
    # To approve, reject, cancel and send again. Nobody edits a mail.
    "change_outboundmessage",
]


def ensure_group(**_: Any) -> Group:
    group, _created = Group.objects.get_or_create(name=GROUP)
    group.permissions.add(*Permission.objects.filter(codename__in=_PERMISSIONS))
    return group

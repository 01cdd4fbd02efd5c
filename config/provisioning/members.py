"""The "Members" group, for users who are not admins.

The admin further restricts these permissions to the rows that a member owns.
"""

from typing import Any

from django.contrib.auth.models import Group, Permission

GROUP = "Members"
_PERMISSIONS = [
    *(f"{verb}_inbox" for verb in ("view", "add", "change", "delete")),
    *(f"view_{model}" for model in ("message", "outboundmessage", "thread", "agent", "activity")),
    # Allows approving, rejecting, cancelling and sending again. No page can edit a mail.
    "change_outboundmessage",
    # Allows closing, reopening and labelling.
    "change_thread",
]


def ensure_group(**_: Any) -> Group:
    """Create the group if it is missing, and give it its permissions. Also runs after `migrate`."""
    group, _created = Group.objects.get_or_create(name=GROUP)
    group.permissions.add(*Permission.objects.filter(codename__in=_PERMISSIONS))
    return group

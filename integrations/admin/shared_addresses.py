"""Warns when several users have one email address, because each of them then owns that address's agents."""

from django.contrib.auth.models import User

from integrations.models import Agent

_MAX_NAMES = 5


def warning_for(row: object) -> str:
    """Return what an admin should know after saving this user or agent, or "" if there is nothing."""
    if isinstance(row, User):
        address = row.email
    elif isinstance(row, Agent) and row.owner_id is None:
        address = row.owner_email
    else:
        return ""
    users = User.objects.filter(email__iexact=address).exclude(email="").order_by("username")
    usernames = list(users.values_list("username", flat=True))
    if len(usernames) < 2:
        return ""
    agents = Agent.objects.filter(owner__isnull=True, owner_email__iexact=address)
    names = list(agents.values_list("name", flat=True))
    return (
        f"The users {_some(usernames)} share the address {address}. Each of them can read and approve the "
        f"mail of any agent that has this owner email and no owner{f' ({_some(names)})' if names else ''}. "
        "Give each user their own address, or choose an owner for each such agent."
    )


def _some(names: list[str]) -> str:
    if len(names) > _MAX_NAMES:
        names = [*names[: _MAX_NAMES - 1], f"{len(names) - _MAX_NAMES + 1} more"]
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last

"""The settings with which a member opens their inbox to integrations, which no admin may turn on for them.

Asking for the password would not do. An admin could enter a wrong one, which the member then corrects.
"""

from django.contrib.auth.models import User

from inboxes.models import Inbox


def refused_to_admins(stored: Inbox, owner: User | None, smtp_host: str, sync: str) -> dict[str, str]:
    """Return a message for each of these new values that an admin may not give the stored inbox."""
    if owner is None or owner.is_superuser:
        return {}
    if stored.owner is None or stored.owner.is_superuser:
        # Otherwise an admin could take the inbox over, turn two-way sync on, and hand it back.
        if stored.sync == sync == Inbox.Sync.TWO_WAY:
            return {"sync": "Choose Read or Off to give this inbox to a member. They can turn it on again."}
        return {}
    problems = {}
    message = "Only the member who owns this inbox can set this, because it lets integrations use it."
    if smtp_host and not stored.smtp_host:
        problems["smtp_host"] = message
    if sync == Inbox.Sync.TWO_WAY and stored.sync != Inbox.Sync.TWO_WAY:
        problems["sync"] = message
    return problems

"""This app's admin pages. Importing a module registers its page."""

from email_tools.admin import (
    activity_log,
    agents,
    erasures,
    inboxes,
    integrations,
    keys,
    management_keys,
    received,
    sent,
    suppressions,
    threads,
    tools,
)

__all__ = [
    "activity_log",
    "agents",
    "erasures",
    "inboxes",
    "integrations",
    "keys",
    "management_keys",
    "received",
    "sent",
    "suppressions",
    "threads",
    "tools",
]

"""This app's admin pages. Importing a module registers its page."""

from inboxes.admin import listeners

__all__ = ["listeners"]

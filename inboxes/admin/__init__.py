"""This app's admin pages. Importing a module registers its page."""

from inboxes.admin import listeners, oauth_apps

__all__ = ["listeners", "oauth_apps"]

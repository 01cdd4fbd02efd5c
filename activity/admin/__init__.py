"""This app's admin pages. Importing a module registers its page."""

from activity.admin import deliveries, endpoints

__all__ = ["deliveries", "endpoints"]

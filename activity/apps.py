from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_delete


class ActivityConfig(AppConfig):
    name = "activity"

    def ready(self) -> None:
        # A signal, so that no way of deleting an inbox can leave its mail's text behind.
        erasure = import_module("activity.erasure")
        post_delete.connect(erasure.erase_deleted_inbox, sender="inboxes.Inbox")

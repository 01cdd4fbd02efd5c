"""The admin page for listeners. It is in this app because its form offers the inboxes."""

from typing import Any

from django import forms
from django.contrib import admin
from unfold import widgets

from activity.admin.endpoints import EndpointAdmin, EndpointForm
from activity.models import Listener
from inboxes.models import Inbox


class ListenerForm(EndpointForm):
    inbox_id = forms.TypedChoiceField(
        label="Inbox", coerce=int, empty_value=None, required=False, widget=widgets.UnfoldAdminSelectWidget
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        choices: dict[Any, str] = {
            "": "Every inbox (a member's only if the agent is granted it)",
            **dict(Inbox.objects.values_list("pk", "name")),
        }
        if self.instance.inbox_id:  # Otherwise a save would widen it to every inbox.
            choices.setdefault(self.instance.inbox_id, "A deleted inbox")
        self.fields["inbox_id"].choices = list(choices.items())  # type: ignore[attr-defined]


@admin.register(Listener)
class ListenerAdmin(EndpointAdmin):
    form = ListenerForm
    when_empty = "A listener sends your application a webhook when mail arrives, or on other events."
    list_display = ["name", "event", "url", "agent", "state"]
    fieldsets = [
        ("Listener", {"fields": ["name", "event", "url", "new_secret", "active"]}),
        (
            "Filters",
            {"fields": ["inbox_id", "senders", "subject_contains", "include_automated", "include_backfill"]},
        ),
        ("Run token", {"fields": ["agent", "allow_tools", "verified_only", "trust_reply_to"]}),
    ]

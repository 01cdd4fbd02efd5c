"""Some types of log entry are never sent, not even to a listener that subscribes to `*`."""

from activity.log import record
from activity.models import LOG_ONLY_TYPES, TYPES, Activity, WebhookDelivery
from tests.support.inprocess import SIGNING_SECRET, apply


def test_a_listener_for_everything_gets_none_of_them(new_agent, endpoint):
    inbox = new_agent().inbox
    apply(listeners=[{"name": "all", "event": "*", "url": endpoint.url, "secret_env": SIGNING_SECRET}])
    for type in [*LOG_ONLY_TYPES, "inbox.poll_failed"]:
        record(
            type,
            inbox_id=inbox.pk,
            data={"inbox": inbox.name, "error": "No route to host", "detail": "Refused"},
        )

    assert {"inbox.history_imported", "inbox.history_failed"} <= LOG_ONLY_TYPES - set(TYPES)
    assert set(Activity.objects.values_list("type", flat=True)) >= LOG_ONLY_TYPES
    assert [one.payload["type"] for one in WebhookDelivery.objects.all()] == ["inbox.poll_failed"]

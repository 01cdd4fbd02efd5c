"""Gives stored deliveries their inbox, and erases the words of mail that was deleted earlier."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef, Q, Subquery

BATCH = 2000
TEXT_KEYS = ("subject", "from", "detail", "error")


def batches(model: Any) -> Iterator[Any]:
    """The table in ranges of ids, so that memory and each transaction stay small."""
    last_id = 0
    while ids := list(
        model.objects.filter(pk__gt=last_id).order_by("pk").values_list("pk", flat=True)[:BATCH]
    ):
        yield model.objects.filter(pk__gte=ids[0], pk__lte=ids[-1])
        last_id = ids[-1]


def about_deleted(apps: Any) -> Q:
    """The condition for a log entry or delivery whose mail or inbox no longer exists."""
    received = apps.get_model("inboxes", "Message").objects.filter(uid=OuterRef("mail_id"))
    sent = apps.get_model("email_tools", "OutboundMessage").objects.filter(uid=OuterRef("mail_id"))
    inbox = apps.get_model("inboxes", "Inbox").objects.filter(pk=OuterRef("inbox_id"))
    mail_deleted = Q(~Exists(received), ~Exists(sent), mail_id__isnull=False)
    return mail_deleted | Q(~Exists(inbox), inbox_id__isnull=False)


def link_and_erase_deliveries(apps: Any, schema_editor: Any) -> None:
    received = apps.get_model("inboxes", "Message").objects.filter(uid=OuterRef("mail_id"))
    # A poll failure's payload has only the name that the inbox had then. The log has its id.
    failures = apps.get_model("activity", "Activity").objects.filter(type="inbox.poll_failed")
    inbox_ids = {
        data["inbox"]: pk for data, pk in failures.order_by("at").values_list("data", "inbox_id").iterator()
    }
    for batch in batches(apps.get_model("activity", "WebhookDelivery")):
        batch.filter(mail_id__isnull=False).update(inbox_id=Subquery(received.values("inbox_id")))
        by_inbox = defaultdict(list)
        for pk, payload in batch.filter(payload__type="inbox.poll_failed").values_list("pk", "payload"):
            by_inbox[inbox_ids.get(payload["data"]["inbox"])].append(pk)
        for inbox_id, ids in by_inbox.items():
            batch.filter(pk__in=ids).update(inbox_id=inbox_id)
        batch.filter(about_deleted(apps)).delete()


def erase_log(apps: Any, schema_editor: Any) -> None:
    Activity = apps.get_model("activity", "Activity")
    for batch in batches(Activity):
        entries = list(batch.filter(about_deleted(apps)).only("data"))
        for entry in entries:
            kept = {key: value for key, value in entry.data.items() if key not in TEXT_KEYS}
            entry.data = {**kept, "erased": True}
        Activity.objects.bulk_update(entries, ["data"], batch_size=200)


class Migration(migrations.Migration):
    # Each step is safe to repeat, so an interrupted upgrade can simply be run again.
    atomic = False

    dependencies = [
        ("activity", "0002_quotas_and_counts"),
        ("inboxes", "0002_search_index"),
        ("email_tools", "0002_tools"),
        # Only for speed: a new database then gets django-oauth-toolkit's tables before Mailward's. Each of that
        # library's migrations rebuilds the state of every model that is related to User, so it is slow when
        # run last. Django starts with what the alphabetically first app's last migration depends on.
        ("oauth2_provider", "0022_refreshtoken_token_family_index"),
    ]

    operations = [
        migrations.RunPython(link_and_erase_deliveries, migrations.RunPython.noop),
        migrations.RunPython(erase_log, migrations.RunPython.noop),
    ]

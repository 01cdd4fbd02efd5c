"""Copies `received_at` to the unread marks, by which mail is now listed, and `backfill` to the cursors."""

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

BATCH = 20_000


def fill_unread(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    unread = apps.get_model("inboxes.Unread").objects.order_by("pk")
    its_mail = apps.get_model("inboxes.Message").objects.filter(pk=models.OuterRef("message_id"))
    last = 0
    while ids := list(unread.filter(pk__gt=last).values_list("pk", flat=True)[:BATCH]):
        last = ids[-1]
        batch = unread.filter(pk__range=(ids[0], last))
        batch.update(received_at=models.Subquery(its_mail.values("received_at")))


def remember_backfill(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Count the present `backfill` as taken, so that the upgrade itself imports nothing."""
    its_inbox = apps.get_model("inboxes.Inbox").objects.filter(pk=models.OuterRef("inbox_id"))
    apps.get_model("inboxes.Cursor").objects.update(
        backfill_taken=models.Subquery(its_inbox.values("backfill"))
    )


class Migration(migrations.Migration):
    dependencies = [("inboxes", "0003_threads_and_shared_mailboxes")]
    operations = [
        migrations.RunPython(fill_unread, migrations.RunPython.noop),
        migrations.RunPython(remember_backfill, migrations.RunPython.noop),
    ]

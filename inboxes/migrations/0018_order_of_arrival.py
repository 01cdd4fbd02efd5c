"""Lists mail by `received_at`, which unread marks now copy, and marks the mail that starts as read."""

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


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0017_mailbox_job"),
        ("integrations", "0005_mailbox_provider"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="message",
            name="message_flagged",
        ),
        migrations.RemoveIndex(
            model_name="message",
            name="message_automated",
        ),
        migrations.RemoveIndex(
            model_name="message",
            name="message_verified",
        ),
        migrations.AddField(
            model_name="message",
            name="history",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="starts_read",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="unread",
            name="received_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.RunPython(fill_unread, migrations.RunPython.noop),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("size__gte", 0)),
                fields=["inbox", "received_at", "id"],
                name="message_list",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("size__gte", 0)),
                fields=["sender", "received_at", "id"],
                name="message_sender_list",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("problem__gt", "")),
                fields=["inbox", "received_at", "id"],
                name="message_flagged_list",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("automated", True)),
                fields=["inbox", "received_at", "id"],
                name="message_automated_list",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("sender_verified", True)),
                fields=["inbox", "received_at", "id"],
                name="message_verified_list",
            ),
        ),
        migrations.AddIndex(
            model_name="unread",
            index=models.Index(fields=["agent", "received_at", "message"], name="unread_list"),
        ),
    ]

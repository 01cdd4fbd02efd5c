"""Lets a higher `backfill` import older mail."""

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def remember_backfill(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Count the present `backfill` as taken, so that the upgrade itself imports nothing."""
    its_inbox = apps.get_model("inboxes.Inbox").objects.filter(pk=models.OuterRef("inbox_id"))
    apps.get_model("inboxes.Cursor").objects.update(
        backfill_taken=models.Subquery(its_inbox.values("backfill"))
    )


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0019_folder_positions"),
    ]

    operations = [
        migrations.AddField(
            model_name="cursor",
            name="backfill_taken",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="cursor",
            name="history_uid",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="folder",
            name="backfill_taken",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="folder",
            name="history_uid",
            field=models.BigIntegerField(null=True),
        ),
        migrations.CreateModel(
            name="HistoryImport",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(editable=False, null=True)),
                ("lease", models.UUIDField(editable=False, null=True)),
                ("attempts", models.PositiveIntegerField(default=0, editable=False)),
                ("imported", models.PositiveIntegerField(default=0)),
                ("remaining", models.PositiveIntegerField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("singly", models.PositiveIntegerField(default=0)),
                ("stuck_uid", models.BigIntegerField(default=0)),
                ("stuck_tries", models.PositiveIntegerField(default=0)),
                (
                    "inbox",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="inboxes.inbox"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["inbox", "due_at"],
                        name="history_import_due",
                    )
                ],
            },
        ),
        migrations.RunPython(remember_backfill, migrations.RunPython.noop),
    ]

import django.db.models.deletion
from django.db import migrations, models

import inboxes.fields


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0004_threads"),
    ]

    operations = [
        migrations.AddField(
            model_name="inbox",
            name="labels",
            field=inboxes.fields.LabelsField(
                blank=True,
                db_default=[],
                default=list,
                help_text="The labels that agents may put on this inbox's threads.",
            ),
        ),
        migrations.CreateModel(
            name="ThreadLabel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("inbox_id", models.BigIntegerField(null=True)),
                ("last_activity_at", models.DateTimeField(null=True)),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="inboxes.thread",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["key", "inbox_id", "last_activity_at", "thread"], name="thread_label_latest"
                    )
                ],
                "constraints": [models.UniqueConstraint(fields=("thread", "key"), name="thread_label_once")],
            },
        ),
    ]

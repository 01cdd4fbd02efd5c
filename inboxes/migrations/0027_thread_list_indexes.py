"""Indexes that list the threads of all inboxes together, for the admin."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0026_routing_and_consent"),
        ("integrations", "0006_guard"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("status", ""), _negated=True),
                fields=["last_activity_at", "id"],
                name="thread_all",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("status", ""), _negated=True),
                fields=["status", "last_activity_at", "id"],
                name="thread_all_status",
            ),
        ),
        migrations.AddIndex(
            model_name="threadlabel",
            index=models.Index(fields=["key", "last_activity_at", "thread"], name="thread_label_all"),
        ),
    ]

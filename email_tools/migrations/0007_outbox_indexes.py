"""Builds the outbox's new indexes, now that the earlier migrations have rewritten its rows."""

from django.db import migrations, models

from integrations.migration_operations import AddTogether


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0006_fill_thread_addresses"),
    ]

    operations = [
        AddTogether(
            [
                migrations.AddIndex(
                    model_name="outboundmessage",
                    index=models.Index(
                        condition=models.Q(("more_to__isnull", False)), fields=["id"], name="outbound_more_to"
                    ),
                ),
                migrations.AddIndex(
                    model_name="outboundmessage",
                    index=models.Index(
                        fields=["agent", "thread_id", "created_at"], name="outbound_agent_thread"
                    ),
                ),
                migrations.AddIndex(
                    model_name="outboundmessage",
                    index=models.Index(
                        condition=models.Q(("held_since__isnull", False)),
                        fields=["status"],
                        name="outbound_held",
                    ),
                ),
                migrations.AddIndex(
                    model_name="outboundmessage",
                    index=models.Index(
                        condition=models.Q(("file_bytes__gte", 0)),
                        fields=["agent", "status", "id"],
                        name="outbound_agent_status",
                    ),
                ),
            ]
        ),
    ]

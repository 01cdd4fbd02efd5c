"""An index for a member's mail of one status, which their front page and Sent list ask for."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0023_deletion"),
        ("integrations", "0009_deletion"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(
                condition=models.Q(("file_bytes__gte", 0)),
                fields=["agent", "status", "id"],
                name="outbound_agent_status",
            ),
        ),
    ]

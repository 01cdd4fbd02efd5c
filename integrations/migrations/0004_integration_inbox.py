import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0015_shared_mailbox"),
        ("integrations", "0003_draft_approval"),
    ]

    operations = [
        migrations.AddField(
            model_name="integration",
            name="inbox",
            field=models.ForeignKey(
                blank=True,
                help_text="The inbox that the From address belongs to.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="integrations",
                to="inboxes.inbox",
            ),
        ),
    ]

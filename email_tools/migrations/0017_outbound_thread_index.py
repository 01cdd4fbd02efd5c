from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0016_reply_and_forward_tools"),
        ("integrations", "0003_draft_approval"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(fields=["agent", "thread_id", "created_at"], name="outbound_agent_thread"),
        ),
    ]

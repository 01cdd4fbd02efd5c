from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0014_fill_thread_verified"),
    ]

    operations = [
        migrations.AddField(
            model_name="outboundmessage",
            name="more_to",
            field=models.JSONField(null=True),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(
                condition=models.Q(("more_to__isnull", False)), fields=["id"], name="outbound_more_to"
            ),
        ),
    ]

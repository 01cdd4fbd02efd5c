from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0003_pending_urls_and_rate_window"),
    ]

    operations = [
        migrations.AddField(
            model_name="outboundmessage",
            name="inbox_id",
            field=models.BigIntegerField(null=True),
        ),
    ]

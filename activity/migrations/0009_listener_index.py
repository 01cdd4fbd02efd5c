from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("activity", "0008_mail_counts"),
        ("integrations", "0009_deletion"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="listener",
            index=models.Index(fields=["event", "inbox_id"], name="listener_event"),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("activity", "0004_erase_deleted_mail"),
    ]

    operations = [
        migrations.AlterField(
            model_name="listener",
            name="event",
            field=models.CharField(
                choices=[
                    ("*", "*"),
                    ("email.*", "email.*"),
                    ("email.queued", "email.queued"),
                    ("email.scheduled", "email.scheduled"),
                    ("email.sent", "email.sent"),
                    ("email.delivered", "email.delivered"),
                    ("email.bounced", "email.bounced"),
                    ("email.complained", "email.complained"),
                    ("email.failed", "email.failed"),
                    ("email.unknown", "email.unknown"),
                    ("email.cancelled", "email.cancelled"),
                    ("email.refused", "email.refused"),
                    ("email.approval_requested", "email.approval_requested"),
                    ("email.approved", "email.approved"),
                    ("email.rejected", "email.rejected"),
                    ("email.fetch_attempted", "email.fetch_attempted"),
                    ("message.received", "message.received"),
                    ("thread.updated", "thread.updated"),
                    ("inbox.poll_failed", "inbox.poll_failed"),
                    ("schedule.fired", "schedule.fired"),
                ],
                default="message.received",
                max_length=40,
            ),
        ),
    ]

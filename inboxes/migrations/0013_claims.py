"""Adds the state of claims, and the indexes through which the next thread to claim is found."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0012_relays"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="thread",
            name="thread_open_since",
        ),
        migrations.RemoveIndex(
            model_name="thread",
            name="thread_unanswered",
        ),
        migrations.AddField(
            model_name="message",
            name="claim_count",
            field=models.SmallIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="claimed_mail_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="claimed_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="given_up_mail_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="unanswered_verified",
            field=models.BooleanField(null=True),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("given_up_mail_id", None), ("open_since__isnull", False)),
                fields=["inbox", "open_since", "id"],
                name="thread_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("given_up_mail_id", None), ("unanswered_verified__isnull", False)),
                fields=["inbox", "open_since", "id"],
                name="thread_queue_verified",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("given_up_mail_id", None), ("open_since__lt", models.F("unanswered_at"))),
                fields=["inbox", "unanswered_at", "id"],
                name="thread_queue_several_mails",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("given_up_mail_id__isnull", False)),
                fields=["inbox", "given_up_mail_id", "id"],
                name="thread_given_up",
            ),
        ),
    ]

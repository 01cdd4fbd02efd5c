import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0007_conversions"),
        ("integrations", "0002_agent_timezone"),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="backfilled",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="copy_of",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="covered_by",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="sentthreadkey",
            name="mail_uid",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="integrations.agent",
            ),
        ),
        migrations.AddField(
            model_name="thread",
            name="automated",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="thread",
            name="last_activity_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="open_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="status",
            field=models.CharField(
                choices=[("open", "Open"), ("waiting", "Waiting"), ("done", "Done")],
                db_default="open",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="thread",
            name="unanswered_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="thread",
            name="inbox",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="threads",
                to="inboxes.inbox",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("inbox__isnull", False)),
                fields=["inbox", "last_activity_at", "id"],
                name="thread_latest",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("inbox__isnull", False)),
                fields=["inbox", "status", "last_activity_at", "id"],
                name="thread_status",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("automated", True)),
                fields=["inbox", "last_activity_at", "id"],
                name="thread_automated",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("automated", False), ("inbox__isnull", False)),
                fields=["inbox", "last_activity_at", "id"],
                name="thread_human",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("automated", False), ("status", "open")),
                fields=["inbox", "last_activity_at", "id"],
                name="thread_human_open",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("agent__isnull", False)),
                fields=["agent", "last_activity_at", "id"],
                name="thread_agent_latest",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("agent__isnull", False)),
                fields=["agent", "status", "last_activity_at", "id"],
                name="thread_agent_status",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("open_since__isnull", False)),
                fields=["inbox", "open_since", "id"],
                name="thread_open_since",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("unanswered_at__isnull", False)),
                fields=["inbox", "unanswered_at", "id"],
                name="thread_unanswered",
            ),
        ),
        migrations.AddConstraint(
            model_name="thread",
            constraint=models.UniqueConstraint(fields=("uid", "agent"), name="started_thread_once"),
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0003_verify_dkim"),
        ("integrations", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="InboxThreadKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.UUIDField()),
                ("thread_id", models.UUIDField(db_index=True)),
                ("sender", models.CharField(blank=True, max_length=320)),
                (
                    "inbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="inboxes.inbox",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("digest", "inbox"), name="inbox_thread_key_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="SentThreadKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.UUIDField()),
                ("thread_id", models.UUIDField(db_index=True)),
                ("sender", models.CharField(blank=True, max_length=320)),
                ("inbox_id", models.BigIntegerField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="integrations.agent",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("digest", "agent"), name="sent_thread_key_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uid", models.UUIDField()),
                (
                    "inbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="threads",
                        to="inboxes.inbox",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("inbox", "uid"), name="thread_once")],
            },
        ),
        migrations.AddIndex(
            model_name="message", index=models.Index(fields=["thread_id", "inbox"], name="message_thread")
        ),
    ]

"""The tables and columns that release 0.2 adds to this app."""

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from integrations.migration_operations import AddTogether


class Migration(migrations.Migration):
    dependencies = [
        ("activity", "0001_initial"),
        ("integrations", "0002_guard_and_management_keys"),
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
                    ("email.drafted", "email.drafted"),
                    ("email.edited", "email.edited"),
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
        migrations.AlterField(
            model_name="listener",
            name="include_backfill",
            field=models.BooleanField(default=False, help_text="Also mail from before the first poll."),
        ),
        AddTogether(
            [
                migrations.AddIndex(
                    model_name="listener",
                    index=models.Index(fields=["event", "inbox_id"], name="listener_event"),
                ),
                migrations.AddIndex(
                    model_name="activity",
                    index=models.Index(
                        condition=models.Q(("mail_id__isnull", False)),
                        fields=["mail_id"],
                        name="activity_mail",
                    ),
                ),
                migrations.AddField(
                    model_name="webhookdelivery",
                    name="inbox_id",
                    field=models.BigIntegerField(db_index=True, null=True),
                ),
                migrations.AddIndex(
                    model_name="webhookdelivery",
                    index=models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["endpoint", "give_up_at"],
                        name="delivery_give_up",
                    ),
                ),
                migrations.CreateModel(
                    name="EndpointHealth",
                    fields=[
                        (
                            "endpoint",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.CASCADE,
                                primary_key=True,
                                related_name="+",
                                serialize=False,
                                to="integrations.endpoint",
                            ),
                        ),
                        ("failures", models.PositiveIntegerField(default=0)),
                        ("next_probe_at", models.DateTimeField(null=True)),
                        ("probes", models.PositiveIntegerField(default=0)),
                        ("gone_at", models.DateTimeField(null=True)),
                    ],
                ),
                migrations.CreateModel(
                    name="LogQuota",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("type", models.CharField(max_length=40)),
                        ("name", models.CharField(max_length=100)),
                        ("code", models.CharField(blank=True, max_length=40)),
                        ("hour_started_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("count_this_hour", models.PositiveBigIntegerField(default=0)),
                        ("total", models.PositiveBigIntegerField(default=0)),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(fields=("type", "name", "code"), name="logquota_unique")
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="MailCount",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("scope", models.CharField(max_length=30)),
                        ("quarter", models.DateTimeField(db_index=True)),
                        ("type", models.CharField(max_length=40)),
                        ("count", models.PositiveBigIntegerField()),
                        ("last_entry_id", models.BigIntegerField(db_index=True)),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("scope", "quarter", "type"), name="mailcount_unique"
                            )
                        ],
                    },
                ),
            ]
        ),
    ]

import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import activity.cron
import activity.models
import integrations.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("integrations", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Listener",
            fields=[
                (
                    "endpoint_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="integrations.endpoint",
                    ),
                ),
                (
                    "event",
                    models.CharField(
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
                            ("message.received", "message.received"),
                            ("inbox.poll_failed", "inbox.poll_failed"),
                            ("schedule.fired", "schedule.fired"),
                        ],
                        default="message.received",
                        max_length=40,
                    ),
                ),
                ("inbox_id", models.BigIntegerField(blank=True, null=True)),
                (
                    "senders",
                    integrations.fields.AllowlistField(
                        blank=True,
                        default=list,
                        help_text="If not empty, only mail from these addresses or @domains.",
                    ),
                ),
                ("subject_contains", models.CharField(blank=True, max_length=200)),
                (
                    "include_automated",
                    models.BooleanField(default=False, help_text="Also bounces, auto-replies and lists."),
                ),
                (
                    "include_backfill",
                    models.BooleanField(default=False, help_text="Also the mail of a first poll."),
                ),
                (
                    "verified_only",
                    models.BooleanField(default=False, help_text="An unverified sender gets no run token."),
                ),
                (
                    "trust_reply_to",
                    integrations.fields.AllowlistField(
                        blank=True,
                        default=list,
                        help_text="For mail from these, such as a contact form, answer its Reply-To.",
                        verbose_name="trust Reply-To of",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
            bases=(activity.models.NamedEndpoint, "integrations.endpoint"),
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "endpoint_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="integrations.endpoint",
                    ),
                ),
                (
                    "cron",
                    models.CharField(
                        help_text="Five fields, such as 0 7 * * 1-5.",
                        max_length=100,
                        validators=[activity.cron.validate_line],
                    ),
                ),
                (
                    "timezone",
                    models.CharField(default="UTC", max_length=64, validators=[activity.cron.validate_zone]),
                ),
                ("prompt", models.TextField()),
                ("next_fire_at", models.DateTimeField(db_index=True, editable=False, null=True)),
                ("last_fired_at", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "ordering": ["name"],
            },
            bases=(activity.models.NamedEndpoint, "integrations.endpoint"),
        ),
        migrations.CreateModel(
            name="Activity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("type", models.CharField(max_length=40)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "context",
                    models.CharField(
                        blank=True,
                        choices=[("chat", "Chat"), ("webhook", "Webhook"), ("scheduler", "Scheduler")],
                        max_length=20,
                    ),
                ),
                ("subscriber", models.CharField(blank=True, max_length=320)),
                ("actor", models.CharField(blank=True, max_length=150)),
                ("inbox_id", models.BigIntegerField(null=True)),
                ("mail_id", models.UUIDField(null=True)),
                ("data", models.JSONField(default=dict)),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="integrations.agent",
                    ),
                ),
            ],
            options={
                "verbose_name": "activity entry",
                "verbose_name_plural": "activity",
                "indexes": [
                    models.Index(fields=["type", "at"], name="activity_type"),
                    models.Index(
                        condition=models.Q(("agent__isnull", False)),
                        fields=["agent", "id"],
                        name="activity_agent",
                    ),
                    models.Index(
                        condition=models.Q(("inbox_id__isnull", False)),
                        fields=["inbox_id", "id"],
                        name="activity_inbox",
                    ),
                    models.Index(fields=["context", "id"], name="activity_context"),
                    models.Index(
                        condition=models.Q(("agent__isnull", False)),
                        fields=["agent", "type", "at"],
                        name="activity_agent_type",
                    ),
                    models.Index(
                        condition=models.Q(("inbox_id__isnull", False)),
                        fields=["inbox_id", "type", "at"],
                        name="activity_inbox_type",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="WebhookDelivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(editable=False, null=True)),
                ("lease", models.UUIDField(editable=False, null=True)),
                ("attempts", models.PositiveIntegerField(default=0, editable=False)),
                ("webhook_id", models.UUIDField(default=uuid.uuid4, editable=False)),
                ("payload", models.JSONField()),
                ("mail_id", models.UUIDField(db_index=True, null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[("pending", "Pending"), ("delivered", "Delivered"), ("failed", "Failed")],
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("give_up_at", models.DateTimeField()),
                ("answered_at", models.DateTimeField(null=True)),
                ("answer_status", models.PositiveSmallIntegerField(null=True)),
                ("answer", models.TextField(blank=True)),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="integrations.endpoint",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="deliveries",
                        to="integrations.run",
                    ),
                ),
            ],
            options={
                "verbose_name": "delivery",
                "verbose_name_plural": "deliveries",
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["endpoint", "due_at"],
                        name="delivery_due",
                    ),
                    models.Index(
                        condition=models.Q(("status", "failed")), fields=["endpoint"], name="delivery_failed"
                    ),
                ],
            },
        ),
    ]

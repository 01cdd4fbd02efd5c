import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import integrations.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("integrations", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Suppression",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("address", integrations.fields.AddressField(max_length=320, unique=True)),
                ("reason", models.TextField()),
                ("mail_id", models.UUIDField(editable=False, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("caller", models.CharField(max_length=40)),
                ("tool", models.CharField(max_length=64)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("result", models.JSONField(null=True)),
                ("arguments", models.JSONField()),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="integrations.agent"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="OutboundMessage",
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
                ("uid", models.UUIDField(default=uuid.uuid4, editable=False, unique=True, verbose_name="id")),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "context",
                    models.CharField(
                        blank=True,
                        choices=[("chat", "Chat"), ("webhook", "Webhook"), ("scheduler", "Scheduler")],
                        max_length=20,
                    ),
                ),
                ("subscriber", models.CharField(blank=True, max_length=320)),
                ("confined", models.BooleanField(default=False)),
                ("owner_only", models.BooleanField(default=False)),
                ("token_id", models.BigIntegerField(null=True)),
                ("notice", models.BooleanField(default=False)),
                ("outside", models.JSONField(default=list)),
                ("decided_by", models.CharField(blank=True, max_length=150)),
                ("dedupe_key", models.CharField(max_length=64, null=True)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending_approval", "Pending Approval"),
                            ("scheduled", "Scheduled"),
                            ("queued", "Queued"),
                            ("sending", "Sending"),
                            ("sent", "Sent"),
                            ("delivered", "Delivered"),
                            ("bounced", "Bounced"),
                            ("complained", "Complained"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("unknown", "Unknown"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "first_status",
                    models.CharField(
                        choices=[
                            ("pending_approval", "Pending Approval"),
                            ("scheduled", "Scheduled"),
                            ("queued", "Queued"),
                            ("sending", "Sending"),
                            ("sent", "Sent"),
                            ("delivered", "Delivered"),
                            ("bounced", "Bounced"),
                            ("complained", "Complained"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("unknown", "Unknown"),
                        ],
                        max_length=20,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("outcomes", models.JSONField(default=dict)),
                ("scheduled_at", models.DateTimeField(null=True)),
                ("first_attempt_at", models.DateTimeField(null=True)),
                ("left_at", models.DateTimeField(null=True)),
                ("uncertain_since", models.DateTimeField(null=True)),
                ("account", models.CharField(blank=True, max_length=100)),
                ("sent_at", models.DateTimeField(null=True)),
                ("provider_id", models.CharField(blank=True, max_length=255)),
                ("thread_id", models.UUIDField(db_index=True, default=uuid.uuid4)),
                ("is_reply", models.BooleanField(default=False)),
                ("from_address", models.CharField(max_length=320, verbose_name="from")),
                ("to", models.CharField(max_length=320)),
                ("cc", models.JSONField(default=list)),
                ("bcc", models.JSONField(default=list)),
                ("reply_to", models.CharField(blank=True, max_length=320)),
                ("subject", models.TextField()),
                ("headers", models.JSONField(default=dict)),
                ("references", models.JSONField(default=list)),
                ("file_bytes", models.PositiveIntegerField(default=0)),
                ("text", models.TextField()),
                ("html", models.TextField(blank=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="mail",
                        to="integrations.agent",
                    ),
                ),
                (
                    "integration",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="mail",
                        to="integrations.integration",
                    ),
                ),
                (
                    "repeats",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="repeated_as",
                        to="email_tools.outboundmessage",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="mail",
                        to="integrations.run",
                    ),
                ),
            ],
            options={
                "verbose_name": "sent mail",
                "verbose_name_plural": "sent mail",
            },
        ),
        migrations.CreateModel(
            name="OutboundFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("filename", models.CharField(max_length=255)),
                ("content_type", models.CharField(max_length=255)),
                ("content_id", models.CharField(blank=True, max_length=255)),
                ("size", models.PositiveIntegerField()),
                ("content", models.BinaryField()),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="email_tools.outboundmessage",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DeliveryEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("type", models.CharField(max_length=20)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("recipient", models.CharField(blank=True, max_length=320)),
                ("detail", models.TextField(blank=True)),
                ("key", models.CharField(blank=True, max_length=64)),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="email_tools.outboundmessage",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                ("active", models.BooleanField(default=True, help_text="Off takes it from every agent.")),
                ("agents", models.ManyToManyField(blank=True, related_name="tools", to="integrations.agent")),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["integration", "due_at"],
                name="outbound_due",
            ),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(fields=["agent", "created_at"], name="outbound_agent"),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(fields=["integration", "created_at"], name="outbound_integration"),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(fields=["status", "id"], name="outbound_status"),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(fields=["fingerprint", "agent"], name="outbound_fingerprint"),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(fields=["to", "id"], name="outbound_to"),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(
                condition=models.Q(("left_at__isnull", False)),
                fields=["agent", "left_at"],
                name="outbound_agent_left",
            ),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(
                condition=models.Q(("left_at__isnull", False)),
                fields=["integration", "left_at"],
                name="outbound_integration_left",
            ),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(
                condition=models.Q(("sent_at__isnull", False)),
                fields=["provider_id"],
                name="outbound_provider_id",
            ),
        ),
        migrations.AddIndex(
            model_name="outboundmessage",
            index=models.Index(
                condition=models.Q(("run__isnull", False)), fields=["run"], name="outbound_run"
            ),
        ),
        migrations.AddConstraint(
            model_name="outboundmessage",
            constraint=models.UniqueConstraint(
                condition=models.Q(("dedupe_key__isnull", False)),
                fields=("dedupe_key",),
                name="outbound_once",
            ),
        ),
    ]

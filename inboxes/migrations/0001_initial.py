import uuid

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import integrations.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("integrations", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uid", models.UUIDField(default=uuid.uuid4, editable=False, unique=True, verbose_name="id")),
                ("identity", models.CharField(max_length=64)),
                ("thread_id", models.UUIDField(db_index=True)),
                ("received_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("date", models.DateTimeField()),
                ("from_address", models.CharField(blank=True, max_length=320, verbose_name="from")),
                ("sender", models.CharField(blank=True, max_length=320)),
                ("from_name", models.TextField(blank=True)),
                ("reply_to", models.TextField(blank=True)),
                ("to", models.JSONField(default=list)),
                ("cc", models.JSONField(default=list)),
                ("subject", models.TextField(blank=True)),
                ("internet_message_id", models.TextField(blank=True)),
                ("references", models.JSONField(default=list)),
                ("new_text", models.TextField(blank=True)),
                ("truncated", models.BooleanField(default=False)),
                ("attachments", models.JSONField(default=list)),
                ("automated", models.BooleanField(default=False)),
                ("sender_verified", models.BooleanField(default=False)),
                ("size", models.PositiveBigIntegerField()),
                ("problem", models.TextField(blank=True)),
                ("test", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name": "received mail",
                "verbose_name_plural": "received mail",
            },
        ),
        migrations.CreateModel(
            name="Inbox",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("active", models.BooleanField(default=True)),
                ("applied", models.JSONField(blank=True, default=dict, editable=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("imap", "IMAP mailbox"),
                            ("postmark", "Postmark inbound"),
                            ("resend", "Resend inbound"),
                            ("raw", "Raw mail or JSON, posted to a URL"),
                        ],
                        default="raw",
                        max_length=20,
                    ),
                ),
                (
                    "address",
                    integrations.fields.AddressField(
                        blank=True, help_text="The sandbox hands mail for this address to it.", max_length=320
                    ),
                ),
                (
                    "trusted_authserv_id",
                    models.CharField(
                        blank=True,
                        help_text="The name that your mail server signs Authentication-Results with, to verify senders.",
                        max_length=255,
                        verbose_name="trusted authserv-id",
                    ),
                ),
                (
                    "token_digest",
                    models.CharField(blank=True, editable=False, max_length=64, null=True, unique=True),
                ),
                ("host", models.CharField(blank=True, max_length=255)),
                (
                    "port",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="993 for TLS and 143 for STARTTLS, if left empty.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                (
                    "security",
                    models.CharField(
                        choices=[("tls", "TLS"), ("starttls", "STARTTLS")], default="tls", max_length=10
                    ),
                ),
                ("username", models.CharField(blank=True, max_length=320)),
                ("folder", models.CharField(default="INBOX", max_length=255)),
                (
                    "poll_interval_minutes",
                    models.PositiveIntegerField(
                        default=5,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                    ),
                ),
                (
                    "backfill",
                    models.PositiveIntegerField(
                        default=10, help_text="How many of the newest messages the first poll takes."
                    ),
                ),
                (
                    "oauth_provider",
                    models.CharField(
                        blank=True,
                        choices=[("google", "Google"), ("microsoft", "Microsoft")],
                        max_length=20,
                        verbose_name="OAuth provider",
                    ),
                ),
                (
                    "oauth_tenant",
                    models.CharField(
                        blank=True,
                        max_length=255,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^\\w[\\w.-]*\\Z", "Give the tenant's id or domain."
                            )
                        ],
                        verbose_name="OAuth tenant",
                    ),
                ),
                (
                    "oauth_client_id",
                    models.CharField(blank=True, max_length=255, verbose_name="OAuth client id"),
                ),
                (
                    "oauth_token_url",
                    models.CharField(
                        blank=True,
                        max_length=500,
                        validators=[integrations.fields.validate_url],
                        verbose_name="OAuth token URL",
                    ),
                ),
                ("last_checked_at", models.DateTimeField(editable=False, null=True)),
                ("next_poll_at", models.DateTimeField(editable=False, null=True)),
                ("last_error", models.TextField(blank=True, editable=False)),
                (
                    "agents",
                    models.ManyToManyField(blank=True, related_name="inboxes", to="integrations.agent"),
                ),
                (
                    "integration",
                    models.ForeignKey(
                        blank=True,
                        help_text="The Resend account whose key fetches the mail.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="inboxes",
                        to="integrations.integration",
                    ),
                ),
                (
                    "oauth_client_secret",
                    models.OneToOneField(
                        blank=True,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="integrations.secret",
                    ),
                ),
                (
                    "oauth_refresh_token",
                    models.OneToOneField(
                        blank=True,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="integrations.secret",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="inboxes",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "password",
                    models.OneToOneField(
                        blank=True,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="integrations.secret",
                    ),
                ),
                (
                    "signing_secret",
                    models.OneToOneField(
                        blank=True,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="integrations.secret",
                    ),
                ),
                (
                    "token",
                    models.OneToOneField(
                        blank=True,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="integrations.secret",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "inboxes",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="ThreadKey",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("thread_id", models.UUIDField(db_index=True)),
                ("sender", models.CharField(blank=True, max_length=320)),
            ],
        ),
        migrations.CreateModel(
            name="Content",
            fields=[
                (
                    "message",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="content",
                        serialize=False,
                        to="inboxes.message",
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("raw", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Words",
            fields=[
                (
                    "message",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="inboxes.message",
                    ),
                ),
                ("words", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Cursor",
            fields=[
                (
                    "inbox",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="inboxes.inbox",
                    ),
                ),
                ("lease", models.UUIDField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("username", models.CharField(blank=True, max_length=320)),
                ("folder", models.CharField(blank=True, max_length=255)),
                ("host", models.CharField(blank=True, max_length=255)),
                ("validity", models.BigIntegerField(default=0)),
                ("uid", models.BigIntegerField(default=0)),
                ("backfill_up_to", models.BigIntegerField(default=0)),
                ("singly_up_to", models.BigIntegerField(default=0)),
                ("stuck_uid", models.BigIntegerField(default=0)),
                ("stuck_tries", models.PositiveIntegerField(default=0)),
                ("started_at", models.DateTimeField(null=True)),
                ("history", models.BinaryField(default=bytes)),
                ("history_complete", models.BooleanField(default=True)),
                ("renumbered_up_to", models.BigIntegerField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="message",
            name="inbox",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="messages",
                to="inboxes.inbox",
            ),
        ),
        migrations.CreateModel(
            name="Notice",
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
                ("email_id", models.CharField(max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_error", models.TextField(blank=True)),
                (
                    "inbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="inboxes.inbox",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pruned",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("identity", models.CharField(max_length=64)),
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
        ),
        migrations.CreateModel(
            name="Unread",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="integrations.agent",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="unread",
                        to="inboxes.message",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UnreadMark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("up_to", models.BigIntegerField(default=0)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="integrations.agent",
                    ),
                ),
                (
                    "inbox",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="inboxes.inbox"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["inbox", "id"], name="message_arrival"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["sender", "id"], name="message_sender"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("problem__gt", "")), fields=["inbox", "id"], name="message_flagged"
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("automated", True)), fields=["inbox", "id"], name="message_automated"
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("sender_verified", True)), fields=["inbox", "id"], name="message_verified"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("inbox", "identity"), name="message_once"),
        ),
        migrations.AddConstraint(
            model_name="inbox",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"),
                name="inbox_unique_name",
                violation_error_message="This name is taken.",
            ),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["inbox", "due_at"], name="notice_due"
            ),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(fields=("inbox", "email_id"), name="notice_once"),
        ),
        migrations.AddConstraint(
            model_name="pruned",
            constraint=models.UniqueConstraint(fields=("inbox", "identity"), name="pruned_once"),
        ),
        migrations.AddConstraint(
            model_name="unread",
            constraint=models.UniqueConstraint(fields=("agent", "message"), name="unread_once"),
        ),
        migrations.AddConstraint(
            model_name="unreadmark",
            constraint=models.UniqueConstraint(fields=("agent", "inbox"), name="unread_mark_once"),
        ),
    ]

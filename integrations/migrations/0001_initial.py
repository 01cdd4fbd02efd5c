import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models

import integrations.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("part", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Integration",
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
                    "provider",
                    models.CharField(
                        choices=[
                            ("postmark", "Postmark"),
                            ("resend", "Resend"),
                            ("sandbox", "Sandbox (sends nothing out)"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "from_address",
                    integrations.fields.NamedAddressField(
                        help_text="Every mail goes out from this address, such as Acme <support@acme.example>.",
                        max_length=320,
                        verbose_name="From",
                    ),
                ),
                (
                    "api_url",
                    models.CharField(
                        blank=True,
                        help_text="Leave it empty for the provider's own.",
                        max_length=500,
                        validators=[integrations.fields.validate_url],
                        verbose_name="API URL",
                    ),
                ),
                (
                    "allowlist",
                    integrations.fields.AllowlistField(
                        blank=True,
                        default=list,
                        help_text="If not empty, no agent can mail anyone else through this account, not even its owner.",
                    ),
                ),
                (
                    "hourly_limit",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="For all its agents together. Leave it empty for none.",
                        null=True,
                    ),
                ),
                (
                    "events_token_digest",
                    models.CharField(blank=True, editable=False, max_length=64, null=True, unique=True),
                ),
                ("paused_until", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sealed", models.BinaryField()),
                ("declared", models.BinaryField(null=True)),
                ("version", models.PositiveIntegerField(default=0)),
                ("changed_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.CreateModel(
            name="Agent",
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
                    "owner_email",
                    integrations.fields.AddressField(
                        help_text="The agent may always mail this address.", max_length=320
                    ),
                ),
                (
                    "allowlist",
                    integrations.fields.AllowlistField(
                        blank=True,
                        default=list,
                        help_text="Whom it may mail besides its owner: addresses, @domains, or * for anyone.",
                    ),
                ),
                ("hourly_limit", models.PositiveIntegerField(default=20)),
                (
                    "approval",
                    models.CharField(
                        choices=[
                            ("none", "None"),
                            ("confirm", "The agent confirms, then commits"),
                            ("human", "A person approves every mail"),
                            ("outside_allowlist", "A person approves mail outside the allowlist"),
                        ],
                        default="none",
                        max_length=20,
                    ),
                ),
                (
                    "attachment_hosts",
                    integrations.fields.HostsField(
                        blank=True,
                        default=list,
                        help_text="If not empty, it attaches by URL only from these hosts.",
                    ),
                ),
                (
                    "replies_to_automated",
                    models.BooleanField(
                        default=False, help_text="It may answer bounces, auto-replies and list mail."
                    ),
                ),
                (
                    "duplicate_window_seconds",
                    models.PositiveIntegerField(
                        default=300,
                        help_text="An identical call within this time is a duplicate. 0 turns this off.",
                        validators=[django.core.validators.MaxValueValidator(604800)],
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        help_text="The member who may approve its mail.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="agents",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "integration",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="agents",
                        to="integrations.integration",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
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
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "context",
                    models.CharField(
                        choices=[("chat", "Chat"), ("webhook", "Webhook"), ("scheduler", "Scheduler")],
                        default="chat",
                        max_length=20,
                    ),
                ),
                (
                    "allow_tools",
                    models.BooleanField(default=False, help_text="A webhook key gets no tools without this."),
                ),
                (
                    "issues_tokens",
                    models.BooleanField(
                        default=False,
                        help_text="It can issue run tokens. Keep such a key away from the model.",
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="keys",
                        to="integrations.agent",
                    ),
                ),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.CreateModel(
            name="Endpoint",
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
                    "url",
                    models.CharField(
                        max_length=2000, validators=[integrations.fields.validate_url], verbose_name="URL"
                    ),
                ),
                (
                    "allow_tools",
                    models.BooleanField(default=False, help_text="Posts carry a run token for the agent."),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="endpoints",
                        to="integrations.agent",
                    ),
                ),
                (
                    "secret",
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
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "context",
                    models.CharField(
                        choices=[("chat", "Chat"), ("webhook", "Webhook"), ("scheduler", "Scheduler")],
                        max_length=20,
                    ),
                ),
                ("subscriber", models.CharField(blank=True, max_length=320)),
                ("confined", models.BooleanField(default=False)),
                ("owner_only", models.BooleanField(default=False)),
                ("max_sends", models.PositiveIntegerField(null=True)),
                ("sends", models.PositiveIntegerField(default=0)),
                ("message_uid", models.UUIDField(null=True)),
                ("thread_id", models.UUIDField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="integrations.agent"
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="integrations.endpoint",
                    ),
                ),
                (
                    "key",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="integrations.apikey",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to="integrations.run",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="integration",
            name="api_key",
            field=models.OneToOneField(
                blank=True,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="integrations.secret",
            ),
        ),
        migrations.AddField(
            model_name="integration",
            name="events_token",
            field=models.OneToOneField(
                blank=True,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="integrations.secret",
            ),
        ),
        migrations.AddField(
            model_name="integration",
            name="signing_secret",
            field=models.OneToOneField(
                blank=True,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="integrations.secret",
            ),
        ),
        migrations.AddConstraint(
            model_name="apikey",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"),
                models.F("agent"),
                name="apikey_unique_name",
                violation_error_message="This name is taken.",
            ),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"),
                name="agent_unique_name",
                violation_error_message="This name is taken.",
            ),
        ),
        migrations.AddConstraint(
            model_name="integration",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"),
                name="integration_unique_name",
                violation_error_message="This name is taken.",
            ),
        ),
    ]

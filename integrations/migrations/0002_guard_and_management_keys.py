"""The tables and columns that release 0.2 adds to this app."""

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.db import migrations, models

import integrations.fields
import integrations.lib.times
from integrations.migration_operations import AddTogether


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0001_initial"),
        ("integrations", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="integration",
            name="provider",
            field=models.CharField(
                choices=[
                    ("postmark", "Postmark"),
                    ("resend", "Resend"),
                    ("sandbox", "Sandbox (sends nothing out)"),
                    ("mailbox", "Mailbox (the SMTP service of an inbox)"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="approval",
            field=models.CharField(
                choices=[
                    ("none", "None"),
                    ("confirm", "The agent confirms, then commits"),
                    ("human", "A person approves every mail"),
                    ("outside_allowlist", "A person approves mail outside the allowlist"),
                    ("draft", "Every mail is a draft, which a person sends"),
                ],
                default="none",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="timezone",
            field=models.CharField(
                blank=True,
                db_default="UTC",
                default="UTC",
                help_text="The zone of the dates by which it looks for mail, such as Europe/Berlin.",
                max_length=64,
                validators=[integrations.lib.times.validate_zone],
                verbose_name="time zone",
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="from_address",
            field=integrations.fields.NamedAddressField(
                blank=True,
                db_default="",
                default="",
                help_text="Leave it empty to send from the integration's address.",
                max_length=320,
                verbose_name="From",
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="guard",
            field=models.CharField(
                choices=[
                    ("off", "Off"),
                    ("hold", "Hold such mail for approval"),
                    ("refuse", "Refuse such mail"),
                ],
                db_default="off",
                default="off",
                help_text="Stops mail that could pass what the agent has read to someone who was not on that mail.",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="guard_idle_hours",
            field=models.PositiveIntegerField(
                db_default=8,
                default=8,
                help_text="A key forgets what it has read after this many hours without a call. 0 means never.",
                validators=[django.core.validators.MaxValueValidator(87600)],
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="trusted_hosts",
            field=integrations.fields.HostsField(
                blank=True,
                db_default=[],
                default=list,
                help_text="Hosts that its links and pictures may point at, such as docs.example.com.",
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="trusted_recipients",
            field=integrations.fields.AllowlistField(
                blank=True,
                db_default=[],
                default=list,
                help_text="Addresses or @domains that may get anything that it reads, as its owner may. They must also be on the allowlist.",
                validators=[integrations.fields.validate_not_everyone],
            ),
        ),
        AddTogether(
            [
                migrations.AddField(
                    model_name="integration",
                    name="inbox",
                    field=models.ForeignKey(
                        blank=True,
                        help_text="The inbox that the From address belongs to.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="integrations",
                        to="inboxes.inbox",
                    ),
                ),
                migrations.AddField(
                    model_name="integration",
                    name="deleted_at",
                    field=models.DateTimeField(editable=False, null=True),
                ),
                migrations.AddField(
                    model_name="agent",
                    name="deleted_at",
                    field=models.DateTimeField(editable=False, null=True),
                ),
                migrations.AddField(
                    model_name="apikey",
                    name="deleted_at",
                    field=models.DateTimeField(editable=False, null=True),
                ),
                migrations.AddField(
                    model_name="endpoint",
                    name="deleted_at",
                    field=models.DateTimeField(editable=False, null=True),
                ),
                migrations.CreateModel(
                    name="ManagementKey",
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
                            "read_only",
                            models.BooleanField(
                                default=False,
                                help_text="It changes nothing, but can read settings, the log and mail that waits.",
                            ),
                        ),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(
                                django.db.models.functions.text.Lower("name"),
                                name="managementkey_unique_name",
                                violation_error_message="This name is taken.",
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="FormSubmission",
                    fields=[
                        ("fingerprint", models.CharField(max_length=64, primary_key=True, serialize=False)),
                        ("page", models.CharField(max_length=64)),
                        ("expires_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("location", models.TextField(blank=True)),
                        ("messages", models.JSONField(default=list)),
                    ],
                ),
            ]
        ),
    ]

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models

import integrations.fields


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0025_guard"),
        ("integrations", "0006_guard"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="RoutedDelivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("identity", models.CharField(max_length=64)),
                ("recipients_digest", models.CharField(max_length=64)),
            ],
            options={
                "verbose_name_plural": "routed deliveries",
            },
        ),
        migrations.AddField(
            model_name="inbox",
            name="sign_in_again",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="inbox",
            name="via",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                help_text="Mail that arrives at that inbox for this one's address is stored here instead.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="routed_inboxes",
                to="inboxes.inbox",
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="envelope_to",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AlterField(
            model_name="inbox",
            name="address",
            field=integrations.fields.AddressField(
                blank=True,
                help_text="A routed inbox gets the mail for this address. So does any inbox from the sandbox.",
                max_length=320,
            ),
        ),
        migrations.AlterField(
            model_name="inbox",
            name="kind",
            field=models.CharField(
                choices=[
                    ("imap", "IMAP mailbox"),
                    ("postmark", "Postmark inbound"),
                    ("resend", "Resend inbound"),
                    ("raw", "Raw mail or JSON, posted to a URL"),
                    ("routed", "Routed: one address of another inbox"),
                ],
                default="raw",
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            name="ConsentLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("fingerprint", models.CharField(max_length=64)),
                ("return_url", models.CharField(blank=True, max_length=2000)),
                ("actor", models.CharField(max_length=255)),
                ("expires_at", models.DateTimeField()),
                (
                    "inbox",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="inboxes.inbox"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="OAuthApp",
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
                        choices=[("google", "Google"), ("microsoft", "Microsoft")], max_length=20
                    ),
                ),
                (
                    "client_id",
                    models.CharField(
                        max_length=255,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[!-~]+\\Z", "A client id has no spaces or accents."
                            )
                        ],
                    ),
                ),
                (
                    "tenant",
                    models.CharField(
                        blank=True,
                        help_text="For an app that belongs to one organisation. Leave it empty to let any account sign in.",
                        max_length=255,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^\\w[\\w.-]*\\Z", "Give the tenant's id or domain."
                            )
                        ],
                    ),
                ),
                (
                    "authorize_url",
                    models.CharField(
                        blank=True,
                        help_text="Leave it empty for the provider's own.",
                        max_length=500,
                        validators=[integrations.fields.validate_url],
                        verbose_name="authorize URL",
                    ),
                ),
                (
                    "token_url",
                    models.CharField(
                        blank=True,
                        help_text="Leave it empty for the provider's own. After a change, every mailbox must sign in again.",
                        max_length=500,
                        validators=[integrations.fields.validate_url],
                        verbose_name="token URL",
                    ),
                ),
                (
                    "client_secret",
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
                "verbose_name": "OAuth app",
                "ordering": ["name"],
            },
        ),
        migrations.AddField(
            model_name="inbox",
            name="oauth_app",
            field=models.ForeignKey(
                blank=True,
                help_text="With an app, the mailbox is connected by signing in at Google or Microsoft after saving.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="inboxes",
                to="inboxes.oauthapp",
                verbose_name="OAuth app",
            ),
        ),
        migrations.AddIndex(
            model_name="inbox",
            index=models.Index(fields=["via", "address"], name="inbox_route"),
        ),
        migrations.AddField(
            model_name="routeddelivery",
            name="inbox",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="inboxes.inbox",
            ),
        ),
        migrations.AddConstraint(
            model_name="oauthapp",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"),
                name="oauthapp_unique_name",
                violation_error_message="This name is taken.",
            ),
        ),
        migrations.AddConstraint(
            model_name="routeddelivery",
            constraint=models.UniqueConstraint(
                fields=("inbox", "identity", "recipients_digest"), name="routed_once"
            ),
        ),
    ]

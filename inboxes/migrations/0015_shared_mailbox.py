import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import inboxes.fields


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0014_conversion_count"),
    ]

    operations = [
        migrations.AddField(
            model_name="inbox",
            name="archive_folder",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="Leave it empty, and Mailward finds the folder by its mark or its usual name.",
                max_length=255,
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="drafts_folder",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="Leave it empty, and Mailward finds the folder by its mark or its usual name.",
                max_length=255,
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="extra_folders",
            field=inboxes.fields.FoldersField(
                blank=True, db_default=[], default=list, help_text="These are read like the main folder."
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="idle",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Keep a connection open, so that new mail is stored within seconds.",
                verbose_name="IDLE",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="sent_folder",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="Leave it empty, and Mailward finds the folder by its mark or its usual name.",
                max_length=255,
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="smtp_host",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="Lets an integration send as this mailbox, with the same login.",
                max_length=255,
                verbose_name="SMTP host",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="smtp_port",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="587 for STARTTLS and 465 for TLS, if left empty.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(65535),
                ],
                verbose_name="SMTP port",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="smtp_security",
            field=models.CharField(
                choices=[("tls", "TLS"), ("starttls", "STARTTLS")],
                db_default="starttls",
                default="starttls",
                max_length=10,
                verbose_name="SMTP security",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="sync",
            field=models.CharField(
                choices=[
                    ("off", "Off: only import new mail"),
                    ("read", "Read: also follow what people do in the mailbox"),
                    ("two_way", "Two-way: also show there what agents do"),
                ],
                db_default="off",
                default="off",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="direction",
            field=models.CharField(
                choices=[("inbound", "Inbound"), ("outbound", "Outbound")], max_length=10, null=True
            ),
        ),
        migrations.CreateModel(
            name="Folder",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("main", "Main"),
                            ("extra", "Extra"),
                            ("sent", "Sent"),
                            ("drafts", "Drafts"),
                            ("archive", "Archive"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "inbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="folders",
                        to="inboxes.inbox",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Location",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("validity", models.BigIntegerField()),
                ("uid", models.BigIntegerField()),
                ("flags", models.JSONField(default=list)),
                (
                    "folder",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="locations",
                        to="inboxes.folder",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="locations",
                        to="inboxes.message",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="folder",
            constraint=models.UniqueConstraint(fields=("inbox", "name"), name="folder_once"),
        ),
        migrations.AddConstraint(
            model_name="location",
            constraint=models.UniqueConstraint(fields=("folder", "validity", "uid"), name="location_once"),
        ),
    ]

"""The tables and columns that release 0.2 adds to this app.

Each new column of a large table is nullable and has no default, so that SQLite need not rebuild the table.
Later migrations fill them, except for the new columns of the search index, which a worker fills. Indexes on
large tables come last, apart from `message_thread`, which is needed for the filling.
"""

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import inboxes.fields
import integrations.fields
from integrations.migration_operations import AddTogether

# Each line of the argument lists tokens, and a mail must have one from every line. This is a function so
# that it can have settings of its own. PostgreSQL underestimates the cost of splitting `words`, and would
# often read the whole table instead of the index.
SEARCH_FUNCTION = r"""
CREATE FUNCTION inboxes_search(lines text) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET work_mem = '32MB' AS $$
BEGIN
    RETURN QUERY EXECUTE 'SELECT message_id FROM inboxes_words WHERE ' || (
        SELECT string_agg(
            format('string_to_array(words, '' '') COLLATE "C" && %L::text[]', string_to_array(line, ' ')),
            ' AND '
        )
        FROM unnest(string_to_array(lines, E'\n')) AS line
    );
END $$
"""


def set_up_postgresql(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor != "postgresql":
        return
    schema_editor.execute(SEARCH_FUNCTION, None)
    # Compressing these would slow down both storing mail and checking phrases.
    for column in ("words", "ordered_words"):
        schema_editor.execute(f"ALTER TABLE inboxes_words ALTER COLUMN {column} SET STORAGE EXTERNAL")
    # The default compression, pglz, takes an eighth of the database's time for storing a mail. This changes
    # only how new rows are written.
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(
            "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"
        )
        (has_lz4,) = cursor.fetchone()
    if has_lz4:
        schema_editor.execute("ALTER TABLE inboxes_content ALTER COLUMN text SET COMPRESSION lz4")
        schema_editor.execute("ALTER TABLE inboxes_message ALTER COLUMN new_text SET COMPRESSION lz4")


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0002_search_index"),
        ("integrations", "0002_guard_and_management_keys"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="message",
            name="message_flagged",
        ),
        migrations.RemoveIndex(
            model_name="message",
            name="message_automated",
        ),
        migrations.RemoveIndex(
            model_name="message",
            name="message_verified",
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
            name="backfill",
            field=models.PositiveIntegerField(
                default=10,
                help_text="How many of the newest messages the first poll takes. Raise it to import older mail.",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="verify_dkim",
            field=models.BooleanField(
                blank=True,
                default=False,
                help_text="Also verify a sender whose own domain has signed the mail. Keys are looked up in DNS.",
                null=True,
                verbose_name="verify DKIM",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="labels",
            field=inboxes.fields.LabelsField(
                blank=True,
                db_default=[],
                default=list,
                help_text="The labels that agents may put on this inbox's threads.",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="language",
            field=models.CharField(
                choices=[
                    ("arabic", "Arabic"),
                    ("armenian", "Armenian"),
                    ("basque", "Basque"),
                    ("catalan", "Catalan"),
                    ("czech", "Czech"),
                    ("danish", "Danish"),
                    ("dutch", "Dutch"),
                    ("english", "English"),
                    ("esperanto", "Esperanto"),
                    ("estonian", "Estonian"),
                    ("finnish", "Finnish"),
                    ("french", "French"),
                    ("german", "German"),
                    ("greek", "Greek"),
                    ("hindi", "Hindi"),
                    ("hungarian", "Hungarian"),
                    ("indonesian", "Indonesian"),
                    ("irish", "Irish"),
                    ("italian", "Italian"),
                    ("lithuanian", "Lithuanian"),
                    ("nepali", "Nepali"),
                    ("norwegian", "Norwegian"),
                    ("persian", "Persian"),
                    ("polish", "Polish"),
                    ("portuguese", "Portuguese"),
                    ("romanian", "Romanian"),
                    ("russian", "Russian"),
                    ("serbian", "Serbian"),
                    ("sesotho", "Sesotho"),
                    ("spanish", "Spanish"),
                    ("swedish", "Swedish"),
                    ("tamil", "Tamil"),
                    ("turkish", "Turkish"),
                    ("yiddish", "Yiddish"),
                ],
                db_default="english",
                default="english",
                help_text="A search also finds a word's inflections in this language.",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="relays",
            field=integrations.fields.AllowlistField(
                blank=True,
                db_default=[],
                default=list,
                help_text="Senders that pass on other people's mail, such as a Google Group or a contact form. Their mail is answered to its Reply-To.",
            ),
        ),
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
            model_name="inbox",
            name="sign_in_again",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="notice",
            name="envelope_to",
            field=models.JSONField(db_default=[], default=list),
        ),
        AddTogether(
            [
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
                        "constraints": [
                            models.UniqueConstraint(
                                django.db.models.functions.text.Lower("name"),
                                name="oauthapp_unique_name",
                                violation_error_message="This name is taken.",
                            )
                        ],
                    },
                ),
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
                    model_name="message",
                    name="claim_count",
                    field=models.SmallIntegerField(null=True),
                ),
                migrations.AddField(
                    model_name="message",
                    name="direction",
                    field=models.CharField(
                        choices=[("inbound", "Inbound"), ("outbound", "Outbound")], max_length=10, null=True
                    ),
                ),
                migrations.AddField(
                    model_name="message",
                    name="history",
                    field=models.BooleanField(null=True),
                ),
                migrations.AddField(
                    model_name="message",
                    name="starts_read",
                    field=models.BooleanField(null=True),
                ),
                migrations.AddField(
                    model_name="message",
                    name="arrived_at",
                    field=models.DateTimeField(null=True),
                ),
                migrations.AddField(
                    model_name="message",
                    name="more_reply_to",
                    field=models.JSONField(null=True),
                ),
                migrations.AddIndex(
                    model_name="message",
                    index=models.Index(fields=["thread_id", "inbox"], name="message_thread"),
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
                migrations.AddField(
                    model_name="inbox",
                    name="deleted_at",
                    field=models.DateTimeField(editable=False, null=True),
                ),
                migrations.AddIndex(
                    model_name="inbox",
                    index=models.Index(fields=["via", "address"], name="inbox_route"),
                ),
                migrations.AddField(
                    model_name="words",
                    name="inbox_id",
                    field=models.BigIntegerField(null=True),
                ),
                migrations.AddField(
                    model_name="words",
                    name="language",
                    field=models.CharField(max_length=20, null=True),
                ),
                migrations.AddField(
                    model_name="words",
                    name="ordered_words",
                    field=models.TextField(null=True),
                ),
                migrations.AddField(
                    model_name="cursor",
                    name="earlier_mail_up_to",
                    field=models.BigIntegerField(null=True),
                ),
                migrations.AddField(
                    model_name="cursor",
                    name="followed_since",
                    field=models.DateTimeField(null=True),
                ),
                migrations.AddField(
                    model_name="cursor",
                    name="label_keys",
                    field=models.JSONField(null=True),
                ),
                migrations.AddField(
                    model_name="cursor",
                    name="backfill_taken",
                    field=models.PositiveIntegerField(null=True),
                ),
                migrations.AddField(
                    model_name="cursor",
                    name="history_uid",
                    field=models.BigIntegerField(null=True),
                ),
                migrations.AddField(
                    model_name="unread",
                    name="received_at",
                    field=models.DateTimeField(null=True),
                ),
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
                        ("mail_uid", models.UUIDField(null=True)),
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
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="threads",
                                to="inboxes.inbox",
                            ),
                        ),
                        (
                            "agent",
                            models.ForeignKey(
                                db_index=False,
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="integrations.agent",
                            ),
                        ),
                        ("automated", models.BooleanField(db_default=False, default=False)),
                        ("last_activity_at", models.DateTimeField(null=True)),
                        ("open_since", models.DateTimeField(null=True)),
                        (
                            "status",
                            models.CharField(
                                choices=[("open", "Open"), ("waiting", "Waiting"), ("done", "Done")],
                                db_default="open",
                                max_length=10,
                            ),
                        ),
                        ("unanswered_at", models.DateTimeField(null=True)),
                        ("claimed_mail_id", models.BigIntegerField(null=True)),
                        ("claimed_until", models.DateTimeField(null=True)),
                        ("given_up_mail_id", models.BigIntegerField(null=True)),
                        ("unanswered_verified", models.BooleanField(null=True)),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(fields=("inbox", "uid"), name="thread_once"),
                            models.UniqueConstraint(fields=("uid", "agent"), name="started_thread_once"),
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="ThreadLabel",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("key", models.TextField()),
                        ("inbox_id", models.BigIntegerField(null=True)),
                        ("last_activity_at", models.DateTimeField(null=True)),
                        (
                            "thread",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="labels",
                                to="inboxes.thread",
                            ),
                        ),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(fields=("thread", "key"), name="thread_label_once")
                        ],
                        "indexes": [
                            models.Index(
                                fields=["key", "inbox_id", "last_activity_at", "thread"],
                                name="thread_label_latest",
                            ),
                            models.Index(
                                fields=["key", "last_activity_at", "thread"], name="thread_label_all"
                            ),
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="Conversion",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("position", models.PositiveIntegerField()),
                        ("leased_until", models.DateTimeField(null=True)),
                        ("refusal", models.TextField(blank=True)),
                        ("text", models.TextField(blank=True)),
                        (
                            "message",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="inboxes.message",
                            ),
                        ),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(fields=("message", "position"), name="conversion_once")
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="ThreadAddress",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("address", models.TextField()),
                        ("agent_id", models.BigIntegerField()),
                        (
                            "thread",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="inboxes.thread",
                            ),
                        ),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("thread", "address", "agent_id"), name="thread_address_once"
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="WaiterCount",
                    fields=[
                        ("process", models.UUIDField(primary_key=True, serialize=False)),
                        ("count", models.PositiveIntegerField()),
                        ("at", models.DateTimeField()),
                    ],
                ),
                migrations.CreateModel(
                    name="ConversionCount",
                    fields=[
                        (
                            "outcome",
                            models.CharField(
                                choices=[
                                    ("converted", "Converted"),
                                    ("unreadable", "Unreadable"),
                                    ("interrupted", "Interrupted"),
                                ],
                                max_length=20,
                                primary_key=True,
                                serialize=False,
                            ),
                        ),
                        ("total", models.BigIntegerField(default=0)),
                    ],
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
                        ("backfill_up_to", models.BigIntegerField(default=0)),
                        ("compared_count", models.BigIntegerField(default=0)),
                        ("compared_modseq", models.BigIntegerField(default=0)),
                        ("compared_next_uid", models.BigIntegerField(default=0)),
                        ("compared_validity", models.BigIntegerField(null=True)),
                        ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("history", models.BinaryField(default=bytes)),
                        ("history_complete", models.BooleanField(default=True)),
                        ("host", models.CharField(blank=True, max_length=255)),
                        ("missing", models.BooleanField(default=False)),
                        ("renumbered_at", models.DateTimeField(null=True)),
                        ("renumbered_up_to", models.BigIntegerField(null=True)),
                        ("singly_up_to", models.BigIntegerField(default=0)),
                        ("started_at", models.DateTimeField(null=True)),
                        ("stuck_tries", models.PositiveIntegerField(default=0)),
                        ("stuck_uid", models.BigIntegerField(default=0)),
                        ("uid", models.BigIntegerField(default=0)),
                        ("unlocated_up_to", models.BigIntegerField(null=True)),
                        ("username", models.CharField(blank=True, max_length=320)),
                        ("validity", models.BigIntegerField(default=0)),
                        ("backfill_taken", models.PositiveIntegerField(null=True)),
                        ("history_uid", models.BigIntegerField(null=True)),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(fields=("inbox", "name"), name="folder_once")
                        ],
                    },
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
                        ("archived_from", models.CharField(max_length=255, null=True)),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("folder", "validity", "uid"), name="location_once"
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="IdleConnection",
                    fields=[
                        (
                            "inbox",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.CASCADE,
                                primary_key=True,
                                related_name="idle_connection",
                                serialize=False,
                                to="inboxes.inbox",
                            ),
                        ),
                        ("holder", models.UUIDField(null=True)),
                        ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("settings_digest", models.CharField(blank=True, max_length=64)),
                        (
                            "state",
                            models.CharField(
                                choices=[
                                    ("closed", "Closed"),
                                    ("connecting", "Connecting"),
                                    ("connected", "Connected"),
                                    ("failed", "Failed"),
                                    ("refused", "Refused"),
                                    ("unsupported", "Unsupported"),
                                ],
                                default="closed",
                                max_length=20,
                            ),
                        ),
                        ("since", models.DateTimeField(default=django.utils.timezone.now)),
                        ("failures", models.PositiveIntegerField(default=0)),
                        ("error", models.TextField(blank=True)),
                    ],
                ),
                migrations.CreateModel(
                    name="MailboxJob",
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
                        ("kind", models.CharField(max_length=30)),
                        ("account", models.TextField()),
                        ("order_key", models.UUIDField()),
                        ("mail_uid", models.UUIDField(null=True)),
                        ("arguments", models.JSONField(default=dict)),
                        ("progress", models.JSONField(default=dict)),
                        ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("last_error", models.TextField(blank=True)),
                        ("unavailable_at", models.DateTimeField(null=True)),
                        (
                            "inbox",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="jobs",
                                to="inboxes.inbox",
                            ),
                        ),
                        (
                            "message",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="inboxes.message",
                            ),
                        ),
                    ],
                    options={
                        "indexes": [
                            models.Index(
                                condition=models.Q(("due_at__isnull", False)),
                                fields=["inbox", "due_at"],
                                name="mailbox_job_due",
                            ),
                            models.Index(fields=["order_key", "id"], name="mailbox_job_order"),
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="HistoryImport",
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
                        ("imported", models.PositiveIntegerField(default=0)),
                        ("remaining", models.PositiveIntegerField(null=True)),
                        ("failures", models.PositiveIntegerField(default=0)),
                        ("error", models.TextField(blank=True)),
                        ("singly", models.PositiveIntegerField(default=0)),
                        ("stuck_uid", models.BigIntegerField(default=0)),
                        ("stuck_tries", models.PositiveIntegerField(default=0)),
                        (
                            "inbox",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="inboxes.inbox",
                            ),
                        ),
                    ],
                    options={
                        "indexes": [
                            models.Index(
                                condition=models.Q(("due_at__isnull", False)),
                                fields=["inbox", "due_at"],
                                name="history_import_due",
                            )
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="AccessToken",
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
                        ("sealed", models.BinaryField(null=True)),
                        ("fingerprint", models.CharField(blank=True, max_length=64)),
                        ("may_send", models.BooleanField(default=False)),
                        ("good_until", models.DateTimeField(null=True)),
                        ("refreshing_until", models.DateTimeField(null=True)),
                    ],
                ),
                migrations.CreateModel(
                    name="SmtpLease",
                    fields=[
                        ("account", models.CharField(max_length=64, primary_key=True, serialize=False)),
                        ("holder", models.UUIDField()),
                        ("expires_at", models.DateTimeField()),
                    ],
                ),
                migrations.CreateModel(
                    name="Recipient",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("address", models.CharField(max_length=320)),
                        (
                            "message",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="inboxes.message",
                            ),
                        ),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(fields=("address", "message"), name="recipient_once")
                        ],
                    },
                ),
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
                        "verbose_name_plural": "routed deliveries",
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("inbox", "identity", "recipients_digest"), name="routed_once"
                            )
                        ],
                    },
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
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="inboxes.inbox",
                            ),
                        ),
                    ],
                ),
                migrations.CreateModel(
                    name="ErasedAddress",
                    fields=[
                        ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                        ("erased_at", models.DateTimeField()),
                    ],
                    options={
                        "verbose_name_plural": "erased addresses",
                    },
                ),
            ]
        ),
        migrations.RunPython(set_up_postgresql),
    ]

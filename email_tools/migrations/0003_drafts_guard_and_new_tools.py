"""The tables, columns and tools that release 0.2 adds to this app.

Each new column of a large table is nullable and has no default, so that SQLite need not rebuild the table.
Sent mail gets a full-text index like that of received mail, which a worker fills with the stored mail.
"""

import uuid

import django.db.models.deletion
import django.utils.timezone
from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from integrations.migration_operations import AddTogether

NEW_TOOLS = ["update_thread", "wait_for_email", "list_threads", "read_thread", "reply_email", "forward_email"]

_ADD = "INSERT INTO email_tools_sentwords_index (rowid, words) VALUES (new.message_id, new.words);"
_REMOVE = (
    "INSERT INTO email_tools_sentwords_index (email_tools_sentwords_index, rowid, words) "
    "VALUES ('delete', old.message_id, old.words);"
)
# The same as inboxes_search, which the migration inboxes.0003_threads_and_shared_mailboxes explains.
_SEARCH_FUNCTION = r"""
CREATE FUNCTION email_tools_search(lines text) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET work_mem = '32MB' AS $$
BEGIN
    RETURN QUERY EXECUTE 'SELECT message_id FROM email_tools_sentwords WHERE ' || (
        SELECT string_agg(
            format('string_to_array(words, '' '') COLLATE "C" && %L::text[]', string_to_array(line, ' ')),
            ' AND '
        )
        FROM unnest(string_to_array(lines, E'\n')) AS line
    );
END $$
"""
STATEMENTS = {
    # A migration that alters the table makes SQLite rebuild it, and must create the triggers again.
    "sqlite": [
        "CREATE VIRTUAL TABLE email_tools_sentwords_index USING fts5(words, content=email_tools_sentwords, content_rowid=message_id, tokenize=ascii, detail=none, columnsize=0)",
        f"CREATE TRIGGER email_tools_sentwords_added AFTER INSERT ON email_tools_sentwords BEGIN {_ADD} END",
        f"CREATE TRIGGER email_tools_sentwords_removed AFTER DELETE ON email_tools_sentwords BEGIN {_REMOVE} END",
        f"CREATE TRIGGER email_tools_sentwords_changed AFTER UPDATE ON email_tools_sentwords BEGIN {_REMOVE} {_ADD} END",
    ],
    "postgresql": [
        """CREATE INDEX email_tools_sentwords_index ON email_tools_sentwords USING gin ((string_to_array(words, ' ') COLLATE "C"))""",
        _SEARCH_FUNCTION,
    ],
}


def create_search_index(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in STATEMENTS[schema_editor.connection.vendor]:
        schema_editor.execute(statement, None)


def add_tools(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for name in NEW_TOOLS:
        apps.get_model("email_tools", "Tool").objects.get_or_create(name=name)


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0002_tools"),
        ("inboxes", "0001_initial"),
        ("integrations", "0002_guard_and_management_keys"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
        migrations.swappable_dependency(settings.OAUTH2_PROVIDER_APPLICATION_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="outboundmessage",
            name="status",
            field=models.CharField(
                choices=[
                    ("draft", "Draft"),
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
        migrations.AlterField(
            model_name="outboundmessage",
            name="first_status",
            field=models.CharField(
                choices=[
                    ("draft", "Draft"),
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
        AddTogether(
            [
                migrations.AddField(
                    model_name="action",
                    name="guard",
                    field=models.JSONField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="awaits_files",
                    field=models.BooleanField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="inbox_id",
                    field=models.BigIntegerField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="tool",
                    field=models.CharField(max_length=64, null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="answer_once",
                    field=models.BooleanField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="covers_up_to",
                    field=models.BigIntegerField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="draft",
                    field=models.BooleanField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="follows_pk",
                    field=models.BigIntegerField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="read_scope",
                    field=models.CharField(
                        choices=[
                            ("thread", "Thread"),
                            ("subscriber", "Subscriber"),
                            ("one_mail", "One Mail"),
                        ],
                        max_length=20,
                        null=True,
                    ),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="withdrawn",
                    field=models.BooleanField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="more_to",
                    field=models.JSONField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="sent_as",
                    field=models.UUIDField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="held_since",
                    field=models.DateTimeField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="guard",
                    field=models.JSONField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundmessage",
                    name="reply_all",
                    field=models.JSONField(null=True),
                ),
                migrations.AddField(
                    model_name="outboundfile",
                    name="pending_url",
                    field=models.TextField(null=True),
                ),
                migrations.AddField(
                    model_name="deliveryevent",
                    name="actor",
                    field=models.CharField(max_length=150, null=True),
                ),
                migrations.CreateModel(
                    name="RateWindow",
                    fields=[
                        (
                            "integration",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.CASCADE,
                                primary_key=True,
                                related_name="+",
                                serialize=False,
                                to="integrations.integration",
                            ),
                        ),
                        ("limit", models.PositiveIntegerField()),
                        ("remaining", models.PositiveIntegerField()),
                        ("resets_at", models.DateTimeField()),
                    ],
                ),
                migrations.CreateModel(
                    name="FolderDraft",
                    fields=[
                        (
                            "message",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.CASCADE,
                                primary_key=True,
                                related_name="+",
                                serialize=False,
                                to="email_tools.outboundmessage",
                            ),
                        ),
                        (
                            "state",
                            models.CharField(
                                choices=[
                                    ("new", "New"),
                                    ("appending", "Appending"),
                                    ("stored", "Stored"),
                                    ("edited", "Edited"),
                                    ("left", "Left"),
                                    ("deleted", "Deleted"),
                                    ("sent", "Sent"),
                                    ("removing", "Removing"),
                                    ("removed", "Removed"),
                                ],
                                default="new",
                                max_length=10,
                            ),
                        ),
                        ("folder", models.CharField(blank=True, max_length=255)),
                        ("validity", models.BigIntegerField(null=True)),
                        ("uid", models.BigIntegerField(null=True)),
                        ("version_id", models.TextField()),
                        ("digest", models.CharField(blank=True, max_length=64)),
                        ("sent_mail", models.UUIDField(null=True)),
                        (
                            "inbox",
                            models.ForeignKey(
                                db_index=False,
                                null=True,
                                on_delete=django.db.models.deletion.SET_NULL,
                                related_name="+",
                                to="inboxes.inbox",
                            ),
                        ),
                    ],
                    options={
                        "indexes": [models.Index(fields=["inbox", "state"], name="folder_draft_state")],
                    },
                ),
                migrations.CreateModel(
                    name="MailboxLook",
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
                        ("started_at", models.DateTimeField(null=True)),
                        ("finished_at", models.DateTimeField(null=True)),
                        ("retry_at", models.DateTimeField(null=True)),
                    ],
                ),
                migrations.CreateModel(
                    name="Audience",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("caller", models.CharField(max_length=40)),
                        ("addresses", models.JSONField(null=True)),
                        ("read_received", models.JSONField(default=list)),
                        ("read_sent", models.JSONField(default=list)),
                        ("reset_id", models.UUIDField(default=uuid.uuid4)),
                        ("last_call_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("version", models.PositiveBigIntegerField(default=0)),
                        (
                            "agent",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="audiences",
                                to="integrations.agent",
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
                        (
                            "run",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="integrations.run",
                            ),
                        ),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(fields=("agent", "caller"), name="audience_once")
                        ],
                    },
                ),
                migrations.CreateModel(
                    name="SentWords",
                    fields=[
                        (
                            "message",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.CASCADE,
                                primary_key=True,
                                related_name="entry",
                                serialize=False,
                                to="email_tools.outboundmessage",
                            ),
                        ),
                        ("words", models.TextField()),
                        ("ordered_words", models.TextField()),
                    ],
                ),
                migrations.CreateModel(
                    name="McpGrant",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("token_family", models.UUIDField(unique=True)),
                        (
                            "client",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to=settings.OAUTH2_PROVIDER_APPLICATION_MODEL,
                            ),
                        ),
                        (
                            "key",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="mcp_grant",
                                to="integrations.apikey",
                            ),
                        ),
                        (
                            "user",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.SET_NULL,
                                related_name="+",
                                to=settings.AUTH_USER_MODEL,
                            ),
                        ),
                    ],
                ),
                migrations.CreateModel(
                    name="Erasure",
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
                        (
                            "kind",
                            models.CharField(
                                choices=[
                                    ("agent", "Agent"),
                                    ("inbox", "Inbox"),
                                    ("integration", "Integration"),
                                    ("person", "Person"),
                                    ("database", "Database"),
                                ],
                                max_length=20,
                            ),
                        ),
                        ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("target_id", models.BigIntegerField(default=0)),
                        ("names", models.JSONField(default=list)),
                        ("last_message_id", models.BigIntegerField(default=0)),
                        ("step", models.CharField(blank=True, max_length=100)),
                        ("position", models.CharField(blank=True, max_length=100)),
                        (
                            "address",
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
                ),
            ]
        ),
        migrations.RunPython(create_search_index),
        migrations.RunPython(add_tools, migrations.RunPython.noop),
    ]

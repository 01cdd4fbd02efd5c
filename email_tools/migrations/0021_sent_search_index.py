"""A full-text index of sent mail, like that of received mail. A worker fills it with the stored mail."""

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_ADD = "INSERT INTO email_tools_sentwords_index (rowid, words) VALUES (new.message_id, new.words);"
_REMOVE = (
    "INSERT INTO email_tools_sentwords_index (email_tools_sentwords_index, rowid, words) "
    "VALUES ('delete', old.message_id, old.words);"
)
# The same as inboxes_search, which the migration inboxes.0009_search_entries explains.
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


def create_index(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in STATEMENTS[schema_editor.connection.vendor]:
        schema_editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0020_guard"),
    ]

    operations = [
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
        migrations.RunPython(create_index),
    ]

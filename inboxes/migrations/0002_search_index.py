"""The full-text index over inboxes_words, which the database keeps up to date by itself."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_ADD = "INSERT INTO inboxes_words_index (rowid, words) VALUES (new.message_id, new.words);"
_REMOVE = "INSERT INTO inboxes_words_index (inboxes_words_index, rowid, words) VALUES ('delete', old.message_id, old.words);"

STATEMENTS = {
    # A migration that alters inboxes_words makes SQLite rebuild the table, and must create the triggers again.
    "sqlite": [
        "CREATE VIRTUAL TABLE inboxes_words_index USING fts5(words, content=inboxes_words, content_rowid=message_id, tokenize=ascii, detail=none, columnsize=0)",
        f"CREATE TRIGGER inboxes_words_added AFTER INSERT ON inboxes_words BEGIN {_ADD} END",
        f"CREATE TRIGGER inboxes_words_removed AFTER DELETE ON inboxes_words BEGIN {_REMOVE} END",
        f"CREATE TRIGGER inboxes_words_changed AFTER UPDATE ON inboxes_words BEGIN {_REMOVE} {_ADD} END",
    ],
    "postgresql": [
        """CREATE INDEX inboxes_words_index ON inboxes_words USING gin ((string_to_array(words, ' ') COLLATE "C"))""",
        # Most of a large mail is base64, and trying to compress that costs more than storing it.
        "ALTER TABLE inboxes_content ALTER COLUMN raw SET STORAGE EXTERNAL",
    ],
}


def create(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in STATEMENTS[schema_editor.connection.vendor]:
        schema_editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [("inboxes", "0001_initial")]
    operations = [migrations.RunPython(create)]

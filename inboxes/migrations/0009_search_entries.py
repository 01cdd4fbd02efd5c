"""An inbox's language, and the columns that `search` adds to the index. A worker fills them later."""

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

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


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0008_thread_state"),
    ]

    operations = [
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
        migrations.AddIndex(
            model_name="words",
            index=models.Index(fields=["inbox_id", "language", "message"], name="words_language"),
        ),
        migrations.RunPython(set_up_postgresql),
    ]

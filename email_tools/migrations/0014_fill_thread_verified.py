"""Marks the stored threads that a claim with `verified_only` may take, one range of ids at a time."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Max, Min

BATCH = 20_000

# `unanswered_at` is the time at which the mail that is to be answered arrived.
UPDATE = """
    UPDATE inboxes_thread SET unanswered_verified = TRUE WHERE id IN (
        SELECT thread.id FROM inboxes_message mail CROSS JOIN inboxes_thread thread
        WHERE mail.id BETWEEN %s AND %s AND (mail.sender_verified OR mail.test)
            AND thread.inbox_id = mail.inbox_id AND thread.uid = mail.thread_id
            AND thread.unanswered_at = mail.received_at
    )
"""


def fill(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    messages = apps.get_model("inboxes.Message").objects
    ids = messages.aggregate(first=Min("pk", default=1), last=Max("pk", default=0))
    for first_id in range(ids["first"], ids["last"] + 1, BATCH):
        schema_editor.execute(UPDATE, [first_id, first_id + BATCH - 1])


class Migration(migrations.Migration):
    dependencies = [("email_tools", "0013_event_actor"), ("inboxes", "0013_claims")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]

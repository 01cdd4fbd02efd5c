"""Indexes the addresses of stored mail as email_tools.threads.thread_addresses does, one range of ids at a time."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Max, Min

BATCH = 20_000
# With these, PostgreSQL would read all threads again for every batch, and compile each statement first.
PLANNER_SETTINGS = ["enable_hashjoin", "enable_mergejoin", "jit"]

# The function that turns a JSON list into rows with the column `value`.
LIST_ITEMS = {"sqlite": "json_each", "postgresql": "jsonb_array_elements_text"}

INSERT = """
    INSERT INTO inboxes_threadaddress (thread_id, address, agent_id)
    SELECT thread.id, {address}, {agent_id}
    FROM {table} mail CROSS JOIN inboxes_thread thread {join}
    WHERE mail.id BETWEEN %s AND %s AND thread.uid = mail.thread_id AND {address} <> '' AND {condition}
    ON CONFLICT DO NOTHING
"""
RECEIVED = "thread.inbox_id = mail.inbox_id"
SENT = """NOT mail.notice AND mail.status NOT IN ('failed', 'cancelled') AND (
    thread.inbox_id = mail.inbox_id OR (mail.inbox_id IS NULL AND (thread.agent_id = mail.agent_id OR EXISTS (
        SELECT 1 FROM inboxes_inbox_agents WHERE agent_id = mail.agent_id AND inbox_id = thread.inbox_id
    )))
)"""

# The model, its column with one address, its columns with lists, the value of `agent_id`, and the condition.
SOURCES = [
    ("inboxes.Message", "sender", ["to", "cc"], "0", RECEIVED),
    ("email_tools.OutboundMessage", "to", ["cc"], "mail.agent_id", SENT),
]


def fill(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    list_items = LIST_ITEMS[schema_editor.connection.vendor]
    if schema_editor.connection.vendor == "postgresql":
        # Check the foreign keys after each batch, or the checks would pile up in memory until the end.
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        for setting in PLANNER_SETTINGS:
            schema_editor.execute(f"SET LOCAL {setting} = off")
    for model_name, single, lists, agent_id, condition in SOURCES:
        model = apps.get_model(model_name)
        ids = model.objects.aggregate(first=Min("pk", default=1), last=Max("pk", default=0))
        columns = [(f'mail."{single}"', "")]
        columns += [("item.value", f'CROSS JOIN {list_items}(mail."{name}") item') for name in lists]
        for first_id in range(ids["first"], ids["last"] + 1, BATCH):
            for address, join in columns:
                statement = INSERT.format(
                    table=model._meta.db_table,
                    address=address,
                    join=join,
                    agent_id=agent_id,
                    condition=condition,
                )
                schema_editor.execute(statement, [first_id, first_id + BATCH - 1])


class Migration(migrations.Migration):
    dependencies = [("email_tools", "0005_fill_thread_state")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]

"""Sorts the installation-wide threads of release 0.1 into inboxes. Every `thread_id` keeps its value.

Each step is one SQL statement, so no row passes through Python and memory does not grow with the mail.
"""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

THREADS = """
    INSERT INTO inboxes_thread (inbox_id, uid)
    SELECT inbox_id, thread_id FROM inboxes_message GROUP BY thread_id, inbox_id ORDER BY min(id)
"""

# A thread that reached several inboxes becomes one thread in each, and each gets its keys.
INBOX_KEYS = """
    INSERT INTO inboxes_inboxthreadkey (inbox_id, digest, thread_id, sender)
    SELECT thread.inbox_id, old.id, old.thread_id, old.sender
    FROM inboxes_thread thread JOIN inboxes_threadkey old ON old.thread_id = thread.uid
    ORDER BY thread.id
"""

LAST_REFERENCE = {
    "sqlite": """json_extract(sent."references", '$[#-1]')""",
    "postgresql": """(sent."references" ->> -1)""",
}
AGENT_READS_IT = """EXISTS (
    SELECT 1 FROM inboxes_inbox_agents WHERE agent_id = sent.agent_id AND inbox_id = received.inbox_id
)"""
# A reply belongs to the inbox of the mail that it answers: of several copies, one that its agent reads.
# A reply that was made with headers alone goes to the agent's inbox that had the thread first.
# "+ 0" keeps the planner from walking the whole table in id order.
REPLIES = """
    UPDATE email_tools_outboundmessage AS sent SET inbox_id = coalesce(
        ({inbox} AND received.internet_message_id = {last_reference} AND {agent_reads_it} {first}),
        ({inbox} AND received.internet_message_id = {last_reference} {first}),
        ({inbox} AND received.received_at <= sent.created_at AND {agent_reads_it} {first})
    )
    WHERE sent.is_reply
"""
INBOX = "SELECT received.inbox_id FROM inboxes_message received WHERE received.thread_id = sent.thread_id"
FIRST = "ORDER BY received.id + 0 LIMIT 1"

# An old key does not name its mail. It is a sent mail's if it has that mail's thread and From address.
SENT_KEYS = """
    INSERT INTO inboxes_sentthreadkey (agent_id, inbox_id, digest, thread_id, sender)
    SELECT sent.agent_id, min(sent.inbox_id), old.id, old.thread_id, old.sender
    FROM (
        SELECT DISTINCT thread_id, agent_id, inbox_id, from_address
        FROM email_tools_outboundmessage WHERE attempts > 0
    ) sent JOIN inboxes_threadkey old ON old.thread_id = sent.thread_id
    WHERE sent.from_address = old.sender
        OR replace(sent.from_address, '<' || old.sender || '>', '') <> sent.from_address
    GROUP BY old.id, old.thread_id, old.sender, sent.agent_id
"""


def fill(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    last_reference = LAST_REFERENCE[schema_editor.connection.vendor]
    replies = REPLIES.format(
        inbox=INBOX, first=FIRST, last_reference=last_reference, agent_reads_it=AGENT_READS_IT
    )
    for statement in (THREADS, INBOX_KEYS, replies, SENT_KEYS):
        schema_editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0003_drafts_guard_and_new_tools"),
        ("inboxes", "0003_threads_and_shared_mailboxes"),
    ]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]

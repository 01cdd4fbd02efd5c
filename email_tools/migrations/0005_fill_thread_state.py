"""Works out the state of the threads that release 0.1 stored, by the rules of email_tools.threads.thread_state.

Each statement runs over one range of ids at a time, so memory does not grow with the mail. A received mail
is rewritten only if it was answered, or is a copy of our own.
"""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Max, Min

BATCH = 20_000
# With these, PostgreSQL would read all threads again for every batch, and compile each statement first.
PLANNER_SETTINGS = ["enable_hashjoin", "enable_mergejoin", "jit"]

# The few expressions that differ between the databases.
DIALECTS = {
    "sqlite": {
        "last_reference": """json_extract(sent."references", '$[#-1]')""",
        "outcome_for_to": """(SELECT value FROM json_each(sent.outcomes) WHERE key = sent."to")""",
    },
    "postgresql": {
        "last_reference": """(sent."references" ->> -1)""",
        "outcome_for_to": """(sent.outcomes ->> sent."to")""",
    },
}

WITHDRAWN = """
    UPDATE email_tools_outboundmessage AS sent SET withdrawn = true
    WHERE sent.id BETWEEN %s AND %s AND (
        sent.status IN ('failed', 'cancelled') OR (sent.is_reply AND {outcome_for_to} IN ('bounced', 'failed'))
    )
"""

# A reply names the mail that it answers in its references or in its caller's headers. If it does neither,
# that mail had no Message-ID. "+ 0" keeps the planner from walking a whole table in id order.
ANSWERS = """
    UPDATE email_tools_outboundmessage AS sent SET
        read_scope = CASE WHEN sent.subscriber = '' AND NOT sent.confined THEN 'thread' ELSE 'subscriber' END,
        covers_up_to = (
            SELECT max(received.id + 0) FROM inboxes_message received
            WHERE received.thread_id = sent.thread_id AND received.inbox_id = sent.inbox_id
                AND received.received_at <= sent.created_at
                AND CASE
                    WHEN {last_reference} IS NOT NULL THEN received.internet_message_id = {last_reference}
                    WHEN received.internet_message_id = '' THEN true
                    ELSE replace(CAST(sent.headers AS text), received.internet_message_id, '')
                        <> CAST(sent.headers AS text)
                END
        )
    WHERE sent.id BETWEEN %s AND %s AND sent.is_reply AND sent.inbox_id IS NOT NULL
"""

COVERING_REPLY = """
    SELECT sent.uid FROM email_tools_outboundmessage sent
    JOIN inboxes_message original ON original.id = sent.covers_up_to
    WHERE sent.thread_id = received.thread_id AND sent.inbox_id = received.inbox_id
        AND sent.withdrawn IS NULL AND sent.covers_up_to + 0 >= received.id
        AND (sent.read_scope = 'thread' OR original.id = received.id OR (
            original.sender <> '' AND original.sender = received.sender
            AND (original.sender = sent.subscriber OR original.reply_to = received.reply_to)
        ))
    LIMIT 1
"""
COVERED = f"""
    UPDATE inboxes_message AS received SET covered_by = ({COVERING_REPLY})
    WHERE received.id BETWEEN %s AND %s AND ({COVERING_REPLY}) IS NOT NULL
"""

READS_THE_INBOX = """EXISTS (
    SELECT 1 FROM inboxes_inbox_agents WHERE agent_id = sent.agent_id AND inbox_id = {0}.inbox_id
)"""
# Our Message-IDs have the form <uid@domain>. SQLite stores a uid without its hyphens.
ORIGINAL = f"""
    SELECT sent.uid FROM email_tools_outboundmessage sent
    WHERE sent.thread_id = received.thread_id
        AND replace(CAST(sent.uid AS text), '-', '') = replace(substr(received.internet_message_id, 2, 36), '-', '')
        AND (sent.from_address = received.sender
            OR replace(sent.from_address, '<' || received.sender || '>', '') <> sent.from_address)
        AND (sent.inbox_id = received.inbox_id OR {READS_THE_INBOX.format("received")})
    LIMIT 1
"""
COPIES = f"""
    UPDATE inboxes_message AS received SET copy_of = ({ORIGINAL})
    WHERE received.id BETWEEN %s AND %s AND substr(received.internet_message_id, 38, 1) = '@'
        AND ({ORIGINAL}) IS NOT NULL
"""

# The threads that agents started, and that nobody has answered in one of their inboxes.
STARTED = f"""
    INSERT INTO inboxes_thread (agent_id, uid, status)
    SELECT sent.agent_id, sent.thread_id, 'waiting' FROM email_tools_outboundmessage sent
    WHERE sent.id BETWEEN %s AND %s AND NOT sent.is_reply AND NOT sent.notice AND NOT EXISTS (
        SELECT 1 FROM inboxes_thread thread WHERE thread.uid = sent.thread_id AND {READS_THE_INBOX.format("thread")}
    )
    ON CONFLICT DO NOTHING
"""

STARTED_BY_ITS_AGENT = """EXISTS (
    SELECT 1 FROM email_tools_outboundmessage earliest
    WHERE earliest.thread_id = sent.thread_id AND earliest.agent_id + 0 = sent.agent_id AND NOT earliest.is_reply
)"""
UNCOVERED = "NOT received.automated AND received.copy_of IS NULL AND received.covered_by IS NULL"
STATE = f"""
    WITH mail AS (
        SELECT thread.id, received.received_at AS stored_at, received.copy_of IS NOT NULL AS is_copy,
            {UNCOVERED} AS uncovered, received.sender_verified OR received.test AS verified,
            NOT received.automated OR received.copy_of IS NOT NULL OR received.covered_by IS NOT NULL AS personal
        FROM inboxes_thread thread
        JOIN inboxes_message received ON received.thread_id = thread.uid AND received.inbox_id = thread.inbox_id
        WHERE thread.id BETWEEN %s AND %s
        UNION ALL
        SELECT thread.id, sent.created_at, false, false, false, sent.withdrawn IS NULL
        FROM inboxes_thread thread JOIN email_tools_outboundmessage sent ON sent.thread_id = thread.uid
        WHERE thread.id BETWEEN %s AND %s AND NOT sent.notice AND sent.status NOT IN ('failed', 'cancelled')
            AND (sent.inbox_id = thread.inbox_id OR (sent.inbox_id IS NULL AND (
                sent.agent_id = thread.agent_id OR ({READS_THE_INBOX.format("thread")} AND {STARTED_BY_ITS_AGENT})
            )))
    ), state AS (
        SELECT id,
            coalesce(max(stored_at) FILTER (WHERE NOT is_copy), max(stored_at)) AS latest,
            min(stored_at) FILTER (WHERE uncovered) AS oldest_uncovered,
            max(stored_at) FILTER (WHERE uncovered) AS newest_uncovered,
            max(stored_at) FILTER (WHERE uncovered AND verified) AS newest_verified,
            count(*) FILTER (WHERE personal) = 0 AS automated
        FROM mail GROUP BY id
    )
    UPDATE inboxes_thread SET
        status = CASE WHEN state.oldest_uncovered IS NOT NULL OR state.automated THEN 'open' ELSE 'waiting' END,
        automated = state.automated,
        last_activity_at = state.latest,
        open_since = state.oldest_uncovered,
        unanswered_at = state.newest_uncovered,
        unanswered_verified = CASE WHEN state.newest_verified = state.newest_uncovered THEN true END
    FROM state WHERE state.id = inboxes_thread.id
"""

STEPS = [
    ("email_tools.OutboundMessage", WITHDRAWN),
    ("email_tools.OutboundMessage", ANSWERS),
    ("inboxes.Message", COVERED),
    ("inboxes.Message", COPIES),
    ("email_tools.OutboundMessage", STARTED),
    ("inboxes.Thread", STATE),
]


def fill(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    dialect = DIALECTS[schema_editor.connection.vendor]
    if schema_editor.connection.vendor == "postgresql":
        if apps.get_model("inboxes.Message").objects.count() > BATCH:
            # The planner knows nothing yet about the rows and columns that this upgrade has filled.
            schema_editor.execute("ANALYZE inboxes_thread, inboxes_message, email_tools_outboundmessage")
        for setting in PLANNER_SETTINGS:
            schema_editor.execute(f"SET LOCAL {setting} = off")
    for model_name, template in STEPS:
        model, statement = apps.get_model(model_name), template.format(**dialect)
        ids = model.objects.aggregate(first=Min("pk", default=1), last=Max("pk", default=0))
        for first_id in range(ids["first"], ids["last"] + 1, BATCH):
            id_range = [first_id, first_id + BATCH - 1]
            schema_editor.execute(statement, id_range * statement.count("BETWEEN"))


class Migration(migrations.Migration):
    dependencies = [("email_tools", "0004_scope_threads")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]

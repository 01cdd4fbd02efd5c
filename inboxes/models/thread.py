"""Threads, and the Message-IDs that lead to them. See inboxes.threads for the rules."""

from django.db import models

from inboxes.models.inbox import Inbox
from integrations.lib.address_filter import Domain
from integrations.models import Agent

# All threads pass this condition, but only a query that states it can use the indexes that have it. That
# keeps the database from choosing them for their order when it is asked about one inbox.
ACROSS_INBOXES = ~models.Q(status="")


def _partial_index(name: str, *columns: str, **condition: object) -> models.Index:
    return models.Index(fields=[*columns, "id"], condition=models.Q(**condition), name=f"thread_{name}")


class Thread(models.Model):
    """A conversation in one inbox. Its mails carry this `inbox`, and this `uid` as their `thread_id`.

    Two inboxes may each have a thread with the same uid, so a uid alone never identifies one.
    Only email_tools.threads.thread_state writes to this table.
    """

    class Status(models.TextChoices):
        OPEN = "open"
        WAITING = "waiting"
        DONE = "done"

    # A thread that an agent started has that `agent` in place of an inbox, until an answer arrives.
    inbox = models.ForeignKey(Inbox, models.CASCADE, null=True, db_index=False, related_name="threads")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, db_index=False, related_name="+")
    uid = models.UUIDField()
    status = models.CharField(max_length=10, choices=Status, db_default="open")
    # True if it has nothing but automated mail.
    automated = models.BooleanField(default=False, db_default=False)
    # When its newest mail arrived or was accepted. Null if all its mail failed or was cancelled.
    last_activity_at = models.DateTimeField(null=True)
    # When the oldest and the newest mail that wait for an answer arrived, not counting backfilled mail.
    # Null unless the thread is open and has such mail.
    open_since = models.DateTimeField(null=True)
    unanswered_at = models.DateTimeField(null=True)
    # True if the newest of that mail can be claimed with `verified_only`, and otherwise null.
    unanswered_verified = models.BooleanField(null=True)
    # The id of the newest of that mail, if it has had all its claims. See email_tools.claims.
    given_up_mail_id = models.BigIntegerField(null=True)
    # The id of the mail that a worker has claimed the thread for, and when that lease runs out.
    claimed_mail_id = models.BigIntegerField(null=True)
    claimed_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["inbox", "uid"], name="thread_once"),
            models.UniqueConstraint(fields=["uid", "agent"], name="started_thread_once"),
        ]
        # Each usual filter has an index that gives one inbox's threads, or one agent's, in list order.
        indexes = [
            _partial_index("latest", "inbox", "last_activity_at", inbox__isnull=False),
            _partial_index("status", "inbox", "status", "last_activity_at", inbox__isnull=False),
            _partial_index("automated", "inbox", "last_activity_at", automated=True),
            _partial_index("human", "inbox", "last_activity_at", automated=False, inbox__isnull=False),
            _partial_index(
                "human_status", "inbox", "status", "last_activity_at", automated=False, inbox__isnull=False
            ),
            _partial_index("agent_latest", "agent", "last_activity_at", agent__isnull=False),
            _partial_index("agent_status", "agent", "status", "last_activity_at", agent__isnull=False),
            # For the admin's list.
            models.Index(fields=["last_activity_at", "id"], condition=ACROSS_INBOXES, name="thread_all"),
            models.Index(
                fields=["status", "last_activity_at", "id"],
                condition=ACROSS_INBOXES,
                name="thread_all_status",
            ),
            # For email_tools.claims.queue.
            _partial_index("queue", "inbox", "open_since", open_since__isnull=False, given_up_mail_id=None),
            _partial_index(
                "queue_verified",
                "inbox",
                "open_since",
                unanswered_verified__isnull=False,
                given_up_mail_id=None,
            ),
            _partial_index(
                "queue_several_mails",
                "inbox",
                "unanswered_at",
                open_since__lt=models.F("unanswered_at"),
                given_up_mail_id=None,
            ),
            _partial_index("given_up", "inbox", "given_up_mail_id", given_up_mail_id__isnull=False),
        ]

    def __str__(self) -> str:
        return str(self.uid)


class ThreadLabel(models.Model):
    """A label on a thread. See inboxes.labels."""

    thread = models.ForeignKey(Thread, models.CASCADE, db_index=False, related_name="labels")
    # The label's name in the form of `inboxes.fields.label_key`.
    key = models.TextField()
    # Copied from the thread, so that one index gives a label's threads in the order in which they are listed.
    inbox_id = models.BigIntegerField(null=True)
    last_activity_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "key"], name="thread_label_once")]
        indexes = [
            models.Index(
                fields=["key", "inbox_id", "last_activity_at", "thread"], name="thread_label_latest"
            ),
            models.Index(fields=["key", "last_activity_at", "thread"], name="thread_label_all"),
        ]

    def __str__(self) -> str:
        return self.key


class ThreadAddress(models.Model):
    """An address that a thread's mail is from or to. See email_tools.threads.thread_addresses."""

    RECEIVED = 0

    thread = models.ForeignKey(Thread, models.CASCADE, db_index=False, related_name="+")
    address = models.TextField()
    # The agent whose mail names it, since agents do not see each other's mail, or else RECEIVED.
    agent_id = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["thread", "address", "agent_id"], name="thread_address_once")
        ]
        indexes = [
            models.Index(fields=["address", "thread"], name="thread_address"),
            models.Index(Domain("address"), "thread", name="thread_address_domain"),
        ]

    def __str__(self) -> str:
        return self.address


class BaseThreadKey(models.Model):
    """Says which thread a Message-ID belongs to."""

    # A hash of the Message-ID, because the ID itself can be too long to index.
    digest = models.UUIDField()
    thread_id = models.UUIDField(db_index=True)
    # Who sent the mail with that Message-ID. Empty if we only saw it referred to.
    sender = models.CharField(max_length=320, blank=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self.digest)


class InboxThreadKey(BaseThreadKey):
    """A Message-ID that a received mail has or refers to. It is matched only within that mail's inbox."""

    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="+")

    class Meta:
        # With `inbox` first, SQLite would use this index to find a thread's keys, and be slow.
        constraints = [models.UniqueConstraint(fields=["digest", "inbox"], name="inbox_thread_key_once")]


class SentThreadKey(BaseThreadKey):
    """A Message-ID that we or the provider gave a sent mail. It is matched in the inboxes its agent reads."""

    agent = models.ForeignKey(Agent, models.CASCADE, db_index=False, related_name="+")
    # Copied from the sent mail's `inbox_id`.
    inbox_id = models.BigIntegerField(null=True)
    # The sent mail's uid, to recognise a copy that comes back. Null in keys that release 0.1 stored.
    mail_uid = models.UUIDField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest", "agent"], name="sent_thread_key_once")]

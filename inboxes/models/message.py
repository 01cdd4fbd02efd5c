"""Received mail. Large values have tables of their own, so that listing mail does not load them."""

import uuid
from datetime import datetime

from django.db import models
from django.utils import timezone

from inboxes.models.inbox import Inbox
from integrations.lib.address_filter import Domain
from integrations.models import Agent, Leased
from integrations.models.base import due_index

# All mail passes this condition, but only a query that states it can use the indexes that have it. That keeps
# SQLite from choosing them for their order, and reading a whole inbox to find the mail of one thread.
IN_LISTS = models.Q(size__gte=0)


def _list_index(name: str, first: str, condition: models.Q) -> models.Index:
    return models.Index(fields=[first, "received_at", "id"], name=f"message_{name}", condition=condition)


class Message(models.Model):
    """A received mail. The API shows only its `uid`.

    Within an inbox, `id` increases in the order of storing. See inboxes.order for the order of arrival.
    """

    class Direction(models.TextChoices):
        INBOUND = "inbound"
        # A person sent it from the mailbox, and a poll found it in the Sent folder.
        OUTBOUND = "outbound"

    uid = models.UUIDField("id", default=uuid.uuid4, unique=True, editable=False)
    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="messages")
    # A hash that is the same for every copy of a mail, so that an inbox stores the mail only once.
    identity = models.CharField(max_length=64)
    # The uid of its Thread, which is unique only together with `inbox`.
    thread_id = models.UUIDField(db_index=True)
    # When it was stored or, for backfilled mail, when the mailbox received it.
    received_at = models.DateTimeField(default=timezone.now, db_index=True)
    # When the mailbox received it, or filed it in Sent, by the server's clock. Null if that is not known.
    arrived_at = models.DateTimeField(null=True)
    date = models.DateTimeField()
    from_address = models.CharField("from", max_length=320, blank=True)
    # `from_address`, normalised for comparing with other addresses.
    sender = models.CharField(max_length=320, blank=True)
    from_name = models.TextField(blank=True)
    # The first Reply-To address, and the others if there are any.
    reply_to = models.TextField(blank=True)
    more_reply_to = models.JSONField(null=True)
    to = models.JSONField(default=list)
    cc = models.JSONField(default=list)
    subject = models.TextField(blank=True)
    internet_message_id = models.TextField(blank=True)
    # The Message-IDs in the mail's References header or, if it has none, in In-Reply-To.
    references = models.JSONField(default=list)
    # The body without quoted earlier mail. The whole body is in Content.
    new_text = models.TextField(blank=True)
    truncated = models.BooleanField(default=False)
    # [{part, filename, content_type, size}]. A file's bytes are read from the raw mail on demand.
    attachments = models.JSONField(default=list)
    # True for bounces, auto-replies and list mail.
    automated = models.BooleanField(default=False)
    sender_verified = models.BooleanField(default=False)
    size = models.PositiveBigIntegerField()
    # Why the mail could not be fully parsed or fetched. Empty if it could.
    problem = models.TextField(blank=True)
    # True if the admin's "Test message" button created it.
    test = models.BooleanField(default=False)
    # True for mail that was in the mailbox before its first poll, and otherwise null.
    backfilled = models.BooleanField(null=True)
    # True for backfilled mail that was imported because `backfill` was raised, and otherwise null.
    history = models.BooleanField(null=True)
    # True if it is read even for an agent that has not checked its mail since, and otherwise null.
    # See inboxes.unread.
    starts_read = models.BooleanField(null=True)
    # If this is our own mail that came back, as when the inbox was in Cc: the uid of the sent mail.
    copy_of = models.UUIDField(null=True)
    # The uid of a reply that covers this mail, if there is one. See email_tools.threads.thread_state.
    covered_by = models.UUIDField(null=True)
    # How often a worker has claimed this mail's thread in order to answer it. Null if never.
    claim_count = models.SmallIntegerField(null=True)
    # Null means inbound. Adding a column with a default would make SQLite rewrite the whole table.
    direction = models.CharField(max_length=10, choices=Direction, null=True)

    class Meta:
        verbose_name = "received mail"
        verbose_name_plural = "received mail"
        constraints = [models.UniqueConstraint(fields=["inbox", "identity"], name="message_once")]
        indexes = [
            models.Index(fields=["inbox", "id"], name="message_arrival"),
            models.Index(fields=["sender", "id"], name="message_sender"),
            models.Index(Domain("sender"), "id", name="message_sender_domain"),
            # Without it, SQLite looks for a thread's mail by reading the whole inbox.
            models.Index(fields=["thread_id", "inbox"], name="message_thread"),
            _list_index("list", "inbox", IN_LISTS),
            _list_index("sender_list", "sender", IN_LISTS),
            # For the admin's filters.
            _list_index("flagged_list", "inbox", models.Q(problem__gt="")),
            _list_index("automated_list", "inbox", models.Q(automated=True)),
            _list_index("verified_list", "inbox", models.Q(sender_verified=True)),
        ]

    def __str__(self) -> str:
        return self.subject or "(no subject)"

    @property
    def shown_received_at(self) -> datetime:
        """`received_at` for results. In backfilled mail, its microseconds serve only for sorting."""
        return self.received_at.replace(microsecond=0) if self.backfilled else self.received_at

    @property
    def is_outbound(self) -> bool:
        return self.direction == self.Direction.OUTBOUND


class Content(models.Model):
    """The full text and the original bytes of a received mail."""

    message = models.OneToOneField(Message, models.CASCADE, primary_key=True, related_name="content")
    text = models.TextField(blank=True)
    raw = models.BinaryField()

    def __str__(self) -> str:
        return f"Content of {self.pk}"


class Words(models.Model):
    """A mail's entry in the search index. See inboxes.search.index."""

    message = models.OneToOneField(Message, models.CASCADE, primary_key=True, related_name="+")
    # The tokens that the database indexes, separated by spaces.
    words = models.TextField(blank=True)
    # The remaining fields are null in an entry that release 0.1 made.
    # The mail's words in their order, for phrases.
    ordered_words = models.TextField(null=True)
    # The language of the stems in `words`. The entry is outdated if its inbox now has another.
    language = models.CharField(max_length=20, null=True)
    inbox_id = models.BigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["inbox_id", "language", "message"], name="words_language")]

    def __str__(self) -> str:
        return f"Words of {self.pk}"


class ThreadKey(models.Model):
    """The thread keys of release 0.1, which were not scoped to an inbox.

    A migration copies them to the models in inboxes.models.thread. Nothing else reads or adds them,
    and retention deletes them with their mail.
    """

    # The digest of the Message-ID, which can be of any length.
    id = models.UUIDField(primary_key=True)
    thread_id = models.UUIDField(db_index=True)
    # Who sent the mail of that id. Empty if we only saw it referred to.
    sender = models.CharField(max_length=320, blank=True)

    def __str__(self) -> str:
        return str(self.id)


class Pruned(models.Model):
    """The identity of a mail that retention has deleted, kept so that the mail is not imported again."""

    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="+")
    identity = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["inbox", "identity"], name="pruned_once")]

    def __str__(self) -> str:
        return self.identity


class Unread(models.Model):
    """A mail that an agent has not read yet. Reading deletes the row, so read mail takes no space here."""

    agent = models.ForeignKey(Agent, models.CASCADE, db_index=False, related_name="+")
    message = models.ForeignKey(Message, models.CASCADE, related_name="unread")
    # Copied from the mail, so that one index gives the unread mail in the order in which it is listed.
    received_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "message"], name="unread_once")]
        indexes = [models.Index(fields=["agent", "received_at", "message"], name="unread_list")]

    def __str__(self) -> str:
        return f"Unread {self.message_id}"


class UnreadMark(models.Model):
    """The highest id of the mail in an inbox for which an agent's Unread rows have been created."""

    agent = models.ForeignKey(Agent, models.CASCADE, db_index=False, related_name="+")
    inbox = models.ForeignKey(Inbox, models.CASCADE, related_name="+")
    up_to = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "inbox"], name="unread_mark_once")]

    def __str__(self) -> str:
        return f"Up to {self.up_to}"


class Notice(Leased):
    """A mail that has arrived at Resend, for a worker to fetch. Import it as `PendingFetch`.

    Resend's webhook carries only the id of the mail, not its content.
    """

    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="notices")
    # Resend's id for the mail.
    email_id = models.CharField(max_length=255)
    # Whom Resend received it for, which decides how it is routed. Emptied when the fetch ends.
    envelope_to = models.JSONField(default=list, db_default=[])
    created_at = models.DateTimeField(default=timezone.now)
    last_error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["inbox", "email_id"], name="notice_once")]
        indexes = [due_index("notice", "inbox")]

    def __str__(self) -> str:
        return self.email_id


# The name that the code uses. The class keeps its released name, which is in dumpdata files.
PendingFetch = Notice

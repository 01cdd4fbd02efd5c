"""Received mail. What is large has a table of its own, so that no list loads it."""

import uuid

from django.db import models
from django.utils import timezone

from inboxes.models.inbox import Inbox
from integrations.models import Agent, Leased
from integrations.models.base import due_index


class Message(models.Model):
    """Within an inbox, `id` rises in the order of arrival. Outside, a mail is known by `uid`."""

    uid = models.UUIDField("id", default=uuid.uuid4, unique=True, editable=False)
    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="messages")
    identity = models.CharField(max_length=64)
    # The uid of its Thread, which is unique only together with `inbox`.
    thread_id = models.UUIDField(db_index=True)
    received_at = models.DateTimeField(default=timezone.now, db_index=True)
    date = models.DateTimeField()
    from_address = models.CharField("from", max_length=320, blank=True)
    # The same address in the form in which it is compared.
    sender = models.CharField(max_length=320, blank=True)
    from_name = models.TextField(blank=True)
    reply_to = models.TextField(blank=True)
    to = models.JSONField(default=list)
    cc = models.JSONField(default=list)
    subject = models.TextField(blank=True)
    internet_message_id = models.TextField(blank=True)
    # What a reply continues: the mail's References or, without them, its In-Reply-To.
    references = models.JSONField(default=list)
    new_text = models.TextField(blank=True)
    truncated = models.BooleanField(default=False)
    # [{part, filename, content_type, size}]. The bytes are cut from the raw mail when asked for.
    attachments = models.JSONField(default=list)
    automated = models.BooleanField(default=False)
    sender_verified = models.BooleanField(default=False)
    size = models.PositiveBigIntegerField()
    # Why it could not be parsed or fetched whole, if so.
    problem = models.TextField(blank=True)
    test = models.BooleanField(default=False)

    class Meta:
        verbose_name = "received mail"
        verbose_name_plural = "received mail"
        constraints = [models.UniqueConstraint(fields=["inbox", "identity"], name="message_once")]
        indexes = [
            models.Index(fields=["inbox", "id"], name="message_arrival"),
            models.Index(fields=["sender", "id"], name="message_sender"),
            # Without it, SQLite looks for a thread's mail by reading the whole inbox.
            models.Index(fields=["thread_id", "inbox"], name="message_thread"),
            # For the admin's filters.
            models.Index(fields=["inbox", "id"], name="message_flagged", condition=models.Q(problem__gt="")),
            models.Index(
                fields=["inbox", "id"], name="message_automated", condition=models.Q(automated=True)
            ),
            models.Index(
                fields=["inbox", "id"], name="message_verified", condition=models.Q(sender_verified=True)
            ),
        ]

    def __str__(self) -> str:
        return self.subject or "(no subject)"


class Content(models.Model):
    message = models.OneToOneField(Message, models.CASCADE, primary_key=True, related_name="content")
    text = models.TextField(blank=True)
    raw = models.BinaryField()

    def __str__(self) -> str:
        return f"Content of {self.pk}"


class Words(models.Model):
    """A mail's distinct words, between spaces. The database indexes them: see inboxes.search."""

    message = models.OneToOneField(Message, models.CASCADE, primary_key=True, related_name="+")
    words = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Words of {self.pk}"


class ThreadKey(models.Model):
    """Release 0.1's keys, which have no inbox. A migration copies them to those of inboxes.models.thread.

    Nothing reads or adds them, and retention removes them with their mail.
    """

    # The digest of the Message-ID, which can be of any length.
    id = models.UUIDField(primary_key=True)
    thread_id = models.UUIDField(db_index=True)
    # Who sent the mail of that id. Empty if we only saw it referred to.
    sender = models.CharField(max_length=320, blank=True)

    def __str__(self) -> str:
        return str(self.id)


class Pruned(models.Model):
    """All that retention leaves of a mail, so that it is not stored again."""

    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="+")
    identity = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["inbox", "identity"], name="pruned_once")]

    def __str__(self) -> str:
        return self.identity


class Unread(models.Model):
    """A mail that an agent has yet to read. Reading deletes the row, so read mail costs nothing."""

    agent = models.ForeignKey(Agent, models.CASCADE, db_index=False, related_name="+")
    message = models.ForeignKey(Message, models.CASCADE, related_name="unread")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "message"], name="unread_once")]

    def __str__(self) -> str:
        return f"Unread {self.message_id}"


class UnreadMark(models.Model):
    """The last message of an inbox for which an agent has been given an Unread row."""

    agent = models.ForeignKey(Agent, models.CASCADE, db_index=False, related_name="+")
    inbox = models.ForeignKey(Inbox, models.CASCADE, related_name="+")
    up_to = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "inbox"], name="unread_mark_once")]

    def __str__(self) -> str:
        return f"Up to {self.up_to}"


class Notice(Leased):
    """Resend's word that a mail has arrived, which a worker then fetches."""

    inbox = models.ForeignKey(Inbox, models.CASCADE, db_index=False, related_name="notices")
    email_id = models.CharField(max_length=255)
    created_at = models.DateTimeField(default=timezone.now)
    last_error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["inbox", "email_id"], name="notice_once")]
        indexes = [due_index("notice", "inbox")]

    def __str__(self) -> str:
        return self.email_id

"""The outbox: mail that agents send, with its attachments and delivery events."""

import uuid
from email.utils import parseaddr
from functools import lru_cache

from django.db import models
from django.db.models import Q
from django.utils import timezone

from integrations.models import Agent, Context, Integration, Leased, Run
from integrations.models.base import due_index


class Status(models.TextChoices):
    """The state of an outbound mail. `unknown` means that the provider may or may not have sent it."""

    # It is left to a person in a mailbox's Drafts folder. Mailward itself never sends it.
    DRAFT = "draft"
    PENDING_APPROVAL = "pending_approval"
    SCHEDULED = "scheduled"
    QUEUED = "queued"
    SENDING = "sending"
    SENT = "sent"
    DELIVERED = "delivered"
    BOUNCED = "bounced"
    COMPLAINED = "complained"
    FAILED = "failed"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


# Mail in these states has not left, and may never do so: it can still be rejected or cancelled.
WAITING_STATUSES = (Status.DRAFT, Status.PENDING_APPROVAL, Status.SCHEDULED, Status.QUEUED)
# Mail in these states has ended without reaching anyone.
NOT_SENT_STATUSES = (Status.FAILED, Status.CANCELLED)
# A filter for the mail that its thread does not show. `OutboundMessage.is_shown` tests one mail.
NOT_SHOWN = Q(status__in=NOT_SENT_STATUSES) | Q(sent_as__isnull=False)
# All mail passes this condition, but only a query that states it can use the index that has it. That keeps
# SQLite from choosing that index for the outbox's queries.
IN_ADMIN = Q(file_bytes__gte=0)


class ReadScope(models.TextChoices):
    """Which received mail of a thread the caller that wrote a reply may read."""

    THREAD = "thread"
    SUBSCRIBER = "subscriber"
    ONE_MAIL = "one_mail"


def _partial_index(name: str, *columns: str, **condition: object) -> models.Index:
    return models.Index(fields=columns, condition=Q(**condition), name=f"outbound_{name}")


@lru_cache(maxsize=1024)
def _address_of(from_header: str) -> str:
    """Parsing is slow, and an installation sends from few addresses."""
    return parseaddr(from_header)[1]


class OutboundMessage(Leased):
    """A mail that an agent sent or will send, and also the job that sends it. The API shows only `uid`.

    What happens at `due_at` depends on the status: an approval expires, attachment URLs are fetched,
    a send begins, a lease expires, or the provider is asked what became of the mail.
    """

    uid = models.UUIDField("id", default=uuid.uuid4, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    # Who sent it, and with which permissions. The policy is checked against these again before sending.
    agent = models.ForeignKey(Agent, models.PROTECT, db_index=False, related_name="mail")
    integration = models.ForeignKey(Integration, models.PROTECT, db_index=False, related_name="mail")
    context = models.CharField(max_length=20, choices=Context, blank=True)
    subscriber = models.CharField(max_length=320, blank=True)
    confined = models.BooleanField(default=False)
    owner_only = models.BooleanField(default=False)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, db_index=False, related_name="mail")
    # The id of the run token that the call used, if any. The token may since have been deleted.
    token_id = models.BigIntegerField(null=True)
    # The name of the tool that sent it. Read it through `required_tool`.
    tool = models.CharField(max_length=64, null=True)
    # Read it as `is_system`. The field keeps its released name, which is in dumpdata files.
    notice = models.BooleanField(default=False)
    # The recipients outside the agent's allowlist, who may be mailed only with a person's approval.
    outside = models.JSONField(default=list)
    # The people on the answered mail whom a confined caller may copy. See policy.guard.reply_all.
    reply_all = models.JSONField(null=True)
    # What the guard found when the mail was accepted, or null if it was off. See policy.guard.verdict.
    guard = models.JSONField(null=True)
    # The user name of the person who approved or rejected it.
    decided_by = models.CharField(max_length=150, blank=True)
    # The earlier mail of which this is a copy, if a person chose to send that one again.
    repeats = models.OneToOneField("self", models.SET_NULL, null=True, related_name="repeated_as")

    # These detect a repeated call. The key is unique, which settles a race between two equal calls.
    # The fingerprint is a hash of the call's arguments. See email_tools.outbox.duplicates.
    dedupe_key = models.CharField(max_length=64, null=True)
    fingerprint = models.CharField(max_length=64, blank=True)

    status = models.CharField(max_length=20, choices=Status)
    # The status with which it was accepted. A repeated call gets the same answer as the first.
    first_status = models.CharField(max_length=20, choices=Status)
    reason = models.TextField(blank=True)
    # Each recipient's status, once the provider has the mail.
    outcomes = models.JSONField(default=dict)
    scheduled_at = models.DateTimeField(null=True)
    # Since when this reply has waited for a look at its mailbox. See email_tools.outbox.last_look.
    held_since = models.DateTimeField(null=True)
    first_attempt_at = models.DateTimeField(null=True)
    # When it was handed to the provider. Null again if the provider certainly did not accept it.
    left_at = models.DateTimeField(null=True)
    # Set when an attempt got no clear answer, so that the provider may or may not have the mail.
    # `account` identifies the provider account of that attempt: a retry is safe only on the same one.
    uncertain_since = models.DateTimeField(null=True)
    account = models.CharField(max_length=100, blank=True)
    sent_at = models.DateTimeField(null=True)
    # The provider's own id for the mail, which its webhooks refer to.
    provider_id = models.CharField(max_length=255, blank=True)

    thread_id = models.UUIDField(default=uuid.uuid4, db_index=True)
    # The inbox whose thread it replies in, or null if an agent started the thread and has had no answer yet.
    # Not a foreign key: when the inbox is deleted, this must not become null,
    # or the mail would look like one that never had an inbox.
    inbox_id = models.BigIntegerField(null=True)
    is_reply = models.BooleanField(default=False)
    # The primary key of the received mail that it answers. For a follow-up, that of the last one before the
    # mail that it follows, or 0. Not a foreign key, because it still orders mail once that one is deleted.
    covers_up_to = models.BigIntegerField(null=True)
    # For a follow-up, the primary key of the mail of ours that it follows.
    follows_pk = models.BigIntegerField(null=True)
    read_scope = models.CharField(max_length=20, choices=ReadScope, null=True)
    # These three are either True or null.
    # The rules of email_tools.policy.answer_once apply to it.
    answer_once = models.BooleanField(null=True)
    # It is left to a person to send, so newer mail in its thread does not cancel it.
    draft = models.BooleanField(null=True)
    # It no longer counts as an answer. See email_tools.threads.thread_coverage.is_withdrawn.
    withdrawn = models.BooleanField(null=True)
    # For a draft that a person sent from the mailbox: the uid of their mail, which takes this one's place in
    # the thread. Null if the agent cannot read their mail there.
    sent_as = models.UUIDField(null=True)
    from_address = models.CharField("from", max_length=320)
    # The first To address, and the others if there are any. Use `to_addresses`, which has them all.
    to = models.CharField(max_length=320)
    more_to = models.JSONField(null=True)
    cc = models.JSONField(default=list)
    bcc = models.JSONField(default=list)
    reply_to = models.CharField(max_length=320, blank=True)
    subject = models.TextField()
    # The headers that the caller gave. email_tools.outbox.headers adds Mailward's own.
    headers = models.JSONField(default=dict)
    # The Message-IDs for the References header. The last is the mail that this one answers.
    references = models.JSONField(default=list)
    file_bytes = models.PositiveIntegerField(default=0)
    # True while one of its files has a `pending_url`. The mail is not sent until that is fetched.
    awaits_files = models.BooleanField(null=True)
    text = models.TextField()
    html = models.TextField(blank=True)

    class Meta:
        verbose_name = "sent mail"
        verbose_name_plural = "sent mail"
        constraints = [
            models.UniqueConstraint(
                fields=["dedupe_key"], condition=Q(dedupe_key__isnull=False), name="outbound_once"
            )
        ]
        indexes = [
            due_index("outbound", "integration"),
            models.Index(fields=["agent", "created_at"], name="outbound_agent"),
            # Without it, SQLite may look for a thread's mail by reading all the mail of the agent.
            models.Index(fields=["agent", "thread_id", "created_at"], name="outbound_agent_thread"),
            models.Index(fields=["integration", "created_at"], name="outbound_integration"),
            models.Index(fields=["status", "id"], name="outbound_status"),
            models.Index(fields=["agent", "status", "id"], condition=IN_ADMIN, name="outbound_agent_status"),
            models.Index(fields=["fingerprint", "agent"], name="outbound_fingerprint"),
            models.Index(fields=["to", "id"], name="outbound_to"),
            _partial_index("more_to", "id", more_to__isnull=False),
            _partial_index("agent_left", "agent", "left_at", left_at__isnull=False),
            _partial_index("integration_left", "integration", "left_at", left_at__isnull=False),
            _partial_index("provider_id", "provider_id", sent_at__isnull=False),
            _partial_index("held", "status", held_since__isnull=False),
            _partial_index("run", "run", run__isnull=False),
        ]

    def __str__(self) -> str:
        return self.subject

    @property
    def is_system(self) -> bool:
        """Whether Mailward itself wrote this mail to the agent's owner, such as to ask for approval.

        No rate limit counts a system mail, and the agent never sees it.
        """
        return self.notice

    @property
    def is_folder_draft(self) -> bool:
        """Whether it was stored as a draft for a mailbox's Drafts folder, whatever has become of it since."""
        return self.first_status == Status.DRAFT

    @property
    def is_shown(self) -> bool:
        """Whether its thread shows it."""
        return self.status not in NOT_SENT_STATUSES and self.sent_as is None

    @property
    def required_tool(self) -> str:
        """The tool whose grant the agent must still have when this mail leaves.

        Mail that names none was stored when send_email was the only sending tool, or did not come from a
        tool call.
        """
        return self.tool or "send_email"

    @property
    def to_addresses(self) -> list[str]:
        return [self.to, *(self.more_to or [])]

    @to_addresses.setter
    def to_addresses(self, addresses: list[str]) -> None:
        self.to, self.more_to = addresses[0], addresses[1:] or None

    @property
    def to_header(self) -> str:
        """All To addresses in one string, as results, pages and the log show them."""
        return ", ".join(self.to_addresses)

    @property
    def recipients(self) -> list[str]:
        return list(dict.fromkeys([*self.to_addresses, *self.cc, *self.bcc]))

    @property
    def sender(self) -> str:
        return _address_of(self.from_address)

    @property
    def internet_message_id(self) -> str:
        return f"<{self.uid}@{self.sender.rpartition('@')[2]}>"


class OutboundFile(models.Model):
    """An attachment of an outbound mail."""

    message = models.ForeignKey(OutboundMessage, models.CASCADE, related_name="files")
    filename = models.CharField(max_length=255)
    content_type = models.CharField(max_length=255)
    content_id = models.CharField(max_length=255, blank=True)
    size = models.PositiveIntegerField()
    content = models.BinaryField()
    # Where the content will be fetched from once the mail is approved. Null when the content is here.
    pending_url = models.TextField(null=True)

    def __str__(self) -> str:
        return self.filename


class DeliveryEvent(models.Model):
    """One event in an outbound mail's history. The first, its acceptance, is derived and not stored."""

    message = models.ForeignKey(OutboundMessage, models.CASCADE, related_name="events")
    # A status, `deferred` or `edited`.
    type = models.CharField(max_length=20)
    at = models.DateTimeField(default=timezone.now)
    recipient = models.CharField(max_length=320, blank=True)
    detail = models.TextField(blank=True)
    # The user name of the person who edited the mail. The admin shows it, and the tools do not.
    actor = models.CharField(max_length=150, null=True)
    # Identifies a provider's event, so that a webhook that is delivered twice is recorded once.
    key = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return self.type


class RateWindow(models.Model):
    """How many requests a provider account still allows, shared by all workers. See outbox.pacing."""

    integration = models.OneToOneField(Integration, models.CASCADE, primary_key=True, related_name="+")
    limit = models.PositiveIntegerField()
    remaining = models.PositiveIntegerField()
    resets_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.remaining} of {self.limit} requests left"

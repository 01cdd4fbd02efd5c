"""What the processes that use one mail account share: its OAuth access token, and the right to send."""

from django.db import models

from inboxes.models.inbox import Inbox


class AccessToken(models.Model):
    """A mailbox's current OAuth access token. See inboxes.sync.access_tokens."""

    inbox = models.OneToOneField(Inbox, models.CASCADE, primary_key=True, related_name="+")
    # The token, encrypted like a Secret. If no vault key decrypts it any more, a new one is fetched.
    sealed = models.BinaryField(null=True)
    # A hash of the settings and secrets that it was fetched with. It is not used with any others.
    fingerprint = models.CharField(max_length=64, blank=True)
    # False if it was fetched without the scope for SMTP.
    may_send = models.BooleanField(default=False)
    good_until = models.DateTimeField(null=True)
    # Set while a process fetches a token. The others wait for it, but no longer than this.
    refreshing_until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Access token of inbox {self.pk}"


class SmtpLease(models.Model):
    """Says which worker may have SMTP connections for an account. See email_tools.outbox.mailbox.pool."""

    # A hash of the SMTP host and the user name, which several inboxes can have in common.
    account = models.CharField(max_length=64, primary_key=True)
    holder = models.UUIDField()
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.account

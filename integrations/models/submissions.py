"""The admin's record of recently posted forms. See integrations.admin.double_clicks."""

from django.db import models
from django.utils import timezone


class FormSubmission(models.Model):
    """A form that is being handled, or was handled moments ago. It holds none of the form's values."""

    # Keyed hashes of the whole request, and of the page that it came from.
    fingerprint = models.CharField(max_length=64, primary_key=True)
    page = models.CharField(max_length=64)
    expires_at = models.DateTimeField(default=timezone.now)
    # Where the response redirected to, encrypted. It is empty until there is a response.
    location = models.TextField(blank=True)
    # The level and the HTML of each message for the user.
    messages = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.fingerprint

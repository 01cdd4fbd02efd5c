"""A person's consent that an MCP client may act as one of their agents."""

from django.conf import settings
from django.db import models

from integrations.models import ApiKey


class McpGrant(models.Model):
    """Connects the OAuth tokens of one consent with the API key that they stand for.

    Nobody knows that key's value. It exists so that the grant is listed, limited and revoked like any key.
    """

    key = models.OneToOneField(ApiKey, models.CASCADE, related_name="mcp_grant")
    # The person who consented.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    client = models.ForeignKey(settings.OAUTH2_PROVIDER_APPLICATION_MODEL, models.PROTECT, related_name="+")
    # The first refresh token has this id, and django-oauth-toolkit passes it to each one that replaces it.
    token_family = models.UUIDField(unique=True)

    def __str__(self) -> str:
        return f"MCP grant {self.pk}"

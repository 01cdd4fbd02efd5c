"""Loads the settings and credentials that an integration's provider needs."""

from typing import Any

from integrations.models import Integration
from integrations.providers import PROVIDERS


def account_of(integration: Integration) -> Any:
    """Return the account to pass to the methods of this integration's provider, which defines its type."""
    return PROVIDERS[integration.provider].load_account(integration)

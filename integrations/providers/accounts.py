"""Opens an integration's secrets for its provider."""

from integrations import vault
from integrations.models import Integration
from integrations.providers import Account


def account_of(integration: Integration) -> Account:
    return Account(
        api_key=vault.read(integration.api_key),
        api_url=integration.api_url,
        signing_secret=vault.read(integration.signing_secret),
    )

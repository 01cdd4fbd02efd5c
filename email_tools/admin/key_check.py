"""The button Check key, which tries what is typed in an integration's form."""

from typing import Any

from integrations import vault
from integrations.admin.forms import ProvisionedForm
from integrations.lib.errors import UserFacingError
from integrations.providers import PROVIDERS
from integrations.providers.accounts import account_of
from integrations.providers.http import ApiAccount, HttpProvider


def run(form: ProvisionedForm) -> tuple[bool, str]:
    """Return whether the form's key works, and a sentence that says so. Nothing is saved."""
    try:
        return True, PROVIDERS[form.instance.provider].check_key(_account(form))
    except UserFacingError as error:
        return False, str(error)


def _account(form: ProvisionedForm) -> Any:
    integration = form.instance
    if not isinstance(PROVIDERS[integration.provider], HttpProvider):
        return account_of(integration)
    key = form.cleaned_data["new_api_key"] or vault.read(integration.api_key)
    return ApiAccount(api_key=key, api_url=integration.api_url)

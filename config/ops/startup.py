"""What the `mailward` command checks before it hands over to one of its subcommands."""

import logging

from django.conf import settings
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection

from config.ops import checks
from config.settings import environment, keys
from integrations import vault

logger = logging.getLogger("mailward.startup")


def check(command: str) -> None:
    """Raise ImproperlyConfigured if the command cannot work, and log warnings about the deployment."""
    if command in ("up", "web", "worker", "apply", "poll", "call"):
        _check_vault_keys()
    if command in ("web", "worker", "beat"):
        for problem in run_checks(tags=[checks.TAG]):
            logger.warning("%s %s (%s)", problem.msg, problem.hint, problem.id)


def _check_vault_keys() -> None:
    """Refuse to start if the vault keys decrypt no stored secret, unless the loss has been accepted."""
    try:
        fit = vault.keys_can_decrypt()
    except DatabaseError:
        return  # Not set up yet, or down. The command reports that, or waits for it.
    finally:
        # The web server forks, and neither a connection nor a pool's threads survive that.
        connection.close()
        if connection.vendor == "postgresql":
            connection.close_pool()  # type: ignore[attr-defined]
    if environment.flag(keys.ACCEPT_LOSS):
        if fit:
            logger.warning("%s is no longer needed. Unset it.", keys.ACCEPT_LOSS)
        else:
            logger.warning("The vault keys decrypt no stored secret. Enter each secret again.")
    elif not fit:
        source = f"the file {settings.MAILWARD_DATA_DIR / 'vault_keys'}"
        if environment.text("MAILWARD_VAULT_KEYS"):
            source = "MAILWARD_VAULT_KEYS"
        raise ImproperlyConfigured(
            f"The keys in {source} decrypt none of the stored secrets. Restore the keys that this database "
            f"was used with, from a backup. {keys.IF_LOST_FOR_GOOD}"
        )

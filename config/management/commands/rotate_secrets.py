"""`mailward rotate_secrets`: encrypts the stored secrets again with the newest vault key."""

from typing import Any

from config.management.base import MailwardCommand
from integrations import vault


class Command(MailwardCommand):
    help = "Encrypts every secret again under the first key of MAILWARD_VAULT_KEYS."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(f"Sealed {vault.rotate()} secrets under the newest key. The others can now go.")

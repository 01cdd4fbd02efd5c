"""`mailward rotate_secrets`: encrypts the stored secrets again with the newest vault key."""

from typing import Any

from config.management.base import MailwardCommand
from integrations import vault


class Command(MailwardCommand):
    help = "Encrypts every secret again under the first key of MAILWARD_VAULT_KEYS."

    def handle(self, *args: Any, **options: Any) -> None:
        count = vault.rotate()
        self.stdout.write(f"Encrypted {count} secrets with the newest key. You can remove the other keys.")

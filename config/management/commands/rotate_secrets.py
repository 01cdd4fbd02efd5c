from typing import Any

from config.management.base import MailwardCommand
from integrations import vault


class Command(MailwardCommand):
    help = "Seals every secret again under the first key of MAILWARD_VAULT_KEYS."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(f"Sealed {vault.rotate()} secrets under the newest key. The others can now go.")

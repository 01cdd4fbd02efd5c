"""`mailward poll`: polls IMAP mailboxes in the foreground, with a progress bar."""

import time
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from tqdm import tqdm

from config.management.base import MailwardCommand
from inboxes.models import Inbox
from inboxes.sync import polls


class Command(MailwardCommand):
    help = "Polls those IMAP mailboxes, or all of them, now and to the end."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="inbox")

    def handle(self, *args: Any, names: list[str], **options: Any) -> None:
        inboxes = [_find_mailbox(name) for name in names] or list(polls.mailboxes())
        if not inboxes:
            self.stdout.write("There is no IMAP mailbox to poll.")
        if failed := [inbox.name for inbox in inboxes if not self._poll(inbox)]:
            raise CommandError(f"Could not poll {', '.join(failed)}.")

    def _poll(self, inbox: Inbox) -> bool:
        stored, result = 0, None
        with tqdm(desc=inbox.name, unit=" mails", disable=None, leave=False) as bar:
            while result is None or result.more:
                if result := polls.poll(polls.mailboxes(), inbox.pk, bar.update):
                    stored += result.stored
                # Another poll holds the lease. Wait for it, but fail if the inbox has been switched off or
                # deleted.
                else:
                    _find_mailbox(inbox.name)
                    time.sleep(0.2)
        if stored or not result.failed:
            self.stdout.write(f"{inbox.name}: {stored} new")
        if result.error:
            self.stderr.write(f"{inbox.name}: {result.error}")
        return not result.failed


def _find_mailbox(name: str) -> Inbox:
    inbox = polls.mailboxes().filter(name__iexact=name.strip()).first()
    if inbox is not None:
        return inbox
    names = ", ".join(polls.mailboxes().values_list("name", flat=True)[:50]) or "none"
    raise CommandError(f"{name!r} is not an active IMAP inbox. Those are: {names}.")

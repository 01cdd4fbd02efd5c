"""`mailward up`: migrates the database, and runs every process of an installation on one machine."""

import fcntl
import os
import socket
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from config.management.base import MailwardCommand, add_address_arguments, address
from config.ops.supervisor import become_supervisor
from config.provisioning import first_start
from config.provisioning.file import apply_file
from config.settings import environment


class Command(MailwardCommand):
    help = "Sets Mailward up, and runs web, worker and beat until Ctrl-C or SIGTERM."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--config", type=Path, metavar="FILE", help="a config file to apply first")
        add_address_arguments(parser)

    def handle(self, *args: Any, config: Path | None, host: str, port: int, **options: Any) -> None:
        if settings.MAILWARD_USES_DATA_DIR:
            _lock_folder(settings.MAILWARD_DATA_DIR)
        _check_port_is_free(host, port)
        listening = os.environ["MAILWARD_LISTENING_URL"] = f"http://{address(host, port)}"
        url = environment.public_url(listening.replace("0.0.0.0", "127.0.0.1"))
        call_command("migrate", verbosity=0, interactive=False)
        # Use one transaction, so that a bad config file cannot leave an admin whose password was never
        # shown.
        with transaction.atomic():
            login = first_start.ensure_admin()
            if config:
                report = "\n".join(apply_file(config))
            else:
                report = first_start.make_sandbox(url) if login else ""
        if connection.vendor == "sqlite":
            settings.MAILWARD_ADDRESS_FILE.write_text(listening)
        connection.close()

        lost = "\nLost the password? Run `mailward changepassword admin`." if login else ""
        admin = f"Admin: {url}/admin/" + (f"  ({login})" if login else "") + lost
        parts = [f"Mailward is starting on {listening}. Ctrl-C stops it.", admin, report]
        self.stdout.write("\n\n".join(filter(None, parts)) + "\n\n")
        # Each process takes about 100 MB, so beat runs inside one of the workers.
        become_supervisor(
            [
                ["web", "--host", host, "--port", str(port), "--supervised"],
                ["worker", "--only", "send", "--with-beat"],
                ["worker", "--only", "poll"],
            ]
        )


def _lock_folder(folder: Path) -> None:
    """Hold the folder until this process ends. The system drops the lock even after a kill."""
    descriptor = os.open(folder / "up.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CommandError(
            f"Another `mailward up` is already running on the data folder {folder}. "
            "Stop it first, or set MAILWARD_DATA_DIR to another folder."
        ) from None
    # The supervisor replaces this process and keeps the lock. Its children do not inherit it.
    os.set_inheritable(descriptor, True)


def _check_port_is_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise CommandError(
            f"Cannot listen on {address(host, port)}: {reason}. Use --port or --host."
        ) from None

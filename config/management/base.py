"""The base class and the shared arguments of Mailward's management commands."""

from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import OperationalError, ProgrammingError, connection
from django.db.migrations.executor import MigrationExecutor

from integrations.lib.errors import UserFacingError


class MailwardCommand(BaseCommand):
    """A command that reports faults that an operator can fix as a message, without a traceback."""

    # The checks would load the whole admin, which doubles a command's start-up time.
    requires_system_checks: list[str] = []

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except UserFacingError as error:
            raise CommandError(str(error)) from None
        except (OperationalError, ProgrammingError) as error:
            raise CommandError(_database_problem(error)) from None


def _database_problem(error: Exception) -> str:
    try:
        executor = MigrationExecutor(connection)
        behind = executor.migration_plan(executor.loader.graph.leaf_nodes())
    except OperationalError:
        return f"The database does not answer. Check DATABASE_URL, and that it is running. It said: {error}"
    if behind:
        return (
            f"The database {connection.settings_dict['NAME']} is not set up. Run `mailward up` or "
            "`mailward migrate` first, or set MAILWARD_DATA_DIR or DATABASE_URL to the one you mean."
        )
    return f"The database failed: {error}"


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise ArgumentTypeError("a port is a number from 1 to 65535")
    return int(text)


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on (127.0.0.1)")
    parser.add_argument("--port", type=_port, default=8000, help="port to listen on (8000)")


def address(host: str, port: int) -> str:
    """Return `host:port`, with an IPv6 host in brackets."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

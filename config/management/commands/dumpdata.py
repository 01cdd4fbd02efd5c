"""Django's `dumpdata`, made to work behind PgBouncer and during a deletion."""

from typing import Any

from django.core.management.commands import dumpdata
from django.db import connection, transaction


class Command(dumpdata.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        # Other rows still refer to an agent or inbox that is being deleted, so a dump needs it to be loaded.
        options["use_base_manager"] = True
        if connection.vendor == "sqlite":  # On SQLite, a transaction would block every writer.
            super().handle(*args, **options)
            return
        # Rows are streamed through server-side cursors, which PgBouncer keeps only within a transaction.
        with transaction.atomic():
            super().handle(*args, **options)

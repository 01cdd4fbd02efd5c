"""On SQLite, `migrate` checks the foreign keys once, after the last migration."""

import pytest
from django.db import IntegrityError, connection

from config.management.commands.migrate import one_foreign_key_check
from inboxes.models import Pruned


def test_a_broken_reference_is_reported_at_the_end(database):
    if connection.vendor != "sqlite":
        return  # PostgreSQL checks each row as it is written.
    finished = []
    with pytest.raises(IntegrityError, match="inboxes_pruned"), one_foreign_key_check():
        with connection.schema_editor():
            Pruned.objects.create(inbox_id=404, identity="x")
        finished.append("the migration")
    assert finished == ["the migration"]

    # Without a migration nothing is checked, or every start would read the whole database.
    with one_foreign_key_check():
        assert Pruned.objects.count() == 1

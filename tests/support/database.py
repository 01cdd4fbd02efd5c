"""The database of the tests that run inside the test process.

Mailward relies on real commits (on-commit hooks, locks, several threads), so a test cannot run in a
transaction that is rolled back. Django's own clean-up for such tests flushes every table and then
creates all permissions again, which takes longer than most of our tests do. Here we delete the rows
and put back the few that the migrations made.
"""

import shutil

import pytest
from django.apps import apps
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.core.management.color import no_style
from django.db import connection, transaction
from django.test.utils import setup_databases, teardown_databases

from tests.support import migrated


def _models_to_reset():
    models = apps.get_models(include_auto_created=True)
    stored = [model for model in models if model._meta.managed and not model._meta.proxy]
    return [model for model in stored if model not in (ContentType, Permission)]


@pytest.fixture(scope="session")
def rows_from_migrations(django_test_environment, django_db_blocker):
    """Create the test database, and return the rows that it starts with, by model."""
    with django_db_blocker.unblock():
        if is_sqlite := connection.vendor == "sqlite":
            shutil.copy(migrated.sqlite_file(), connection.settings_dict["TEST"]["NAME"])
        databases = setup_databases(verbosity=0, interactive=False, keepdb=is_sqlite, serialized_aliases=[])
        rows = {model: list(model.objects.all()) for model in _models_to_reset()}
    yield rows
    with django_db_blocker.unblock():
        # Its file or its server is thrown away anyway, and a drop fails while any thread is connected.
        teardown_databases(databases, verbosity=0, keepdb=True)


@pytest.fixture
def database(rows_from_migrations, django_db_blocker):
    """Allow the test to use the database, and empty it afterwards."""
    with django_db_blocker.unblock():
        yield
        reset(rows_from_migrations)


def reset(rows_from_migrations):
    # Foreign keys are checked at commit, so the order of the tables does not matter.
    with transaction.atomic(), connection.cursor() as cursor:
        for model in rows_from_migrations:
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)}")
        for model, rows in rows_from_migrations.items():
            if rows:
                model.objects.bulk_create(rows)


def restart_ids(model):
    """Make the next row of an empty table get the id 1."""
    sequences = [{"table": model._meta.db_table, "column": model._meta.pk.column}]
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_by_name_sql(no_style(), sequences):
            cursor.execute(statement)

"""The database of the tests that run inside the test process.

Mailward relies on real commits (on-commit hooks, locks, several threads), so a test cannot run in a
transaction that is rolled back. Django's own clean-up for such tests flushes every table and then
creates all permissions again, which takes longer than most of our tests do. Here we delete the rows
and put back the few that the migrations made.
"""

import shutil
from itertools import compress

import pytest
from django.apps import apps
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.core.management.color import no_style
from django.db import connection, transaction

from tests.support import migrated


def _models_to_reset():
    models = apps.get_models(include_auto_created=True)
    stored = [model for model in models if model._meta.managed and not model._meta.proxy]
    return [model for model in stored if model not in (ContentType, Permission)]


@pytest.fixture(scope="session")
def rows_from_migrations(django_test_environment, django_db_blocker):
    """Connect to a copy of the migrated database, and return the rows that it starts with, by model."""
    with django_db_blocker.unblock():
        if connection.vendor == "sqlite":
            connection.close()
            shutil.copy(migrated.sqlite_file(), connection.settings_dict["NAME"])
        return {model: list(model.objects.all()) for model in _models_to_reset()}


@pytest.fixture(scope="session")
def django_db_setup(rows_from_migrations):
    """Keep pytest-django's own fixtures from creating and migrating another database."""


@pytest.fixture
def database(rows_from_migrations, django_db_blocker):
    """Allow the test to use the database, and empty it afterwards."""
    with django_db_blocker.unblock():
        yield
        reset(rows_from_migrations)


def reset(rows_from_migrations):
    # Foreign keys are checked at commit, so the order of the tables does not matter.
    with transaction.atomic(), connection.cursor() as cursor:
        tables = [connection.ops.quote_name(model._meta.db_table) for model in rows_from_migrations]
        cursor.execute("SELECT " + ", ".join(f"EXISTS (SELECT 1 FROM {table})" for table in tables))
        for table in compress(tables, cursor.fetchone()):
            cursor.execute(f"DELETE FROM {table}")
        for model, rows in rows_from_migrations.items():
            if rows:
                model.objects.bulk_create(rows)


def restart_ids(model):
    """Make the next row of an empty table get the id 1."""
    sequences = [{"table": model._meta.db_table, "column": model._meta.pk.column}]
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_by_name_sql(no_style(), sequences):
            cursor.execute(statement)

"""A pytest plugin that lists the source's queries which `make test-postgres` would never run.

    make test ARGS="-p tests.support.postgres_gaps -m 'database and not live'"

It notes each line that builds or runs a query, and names those that no `every_database` test reaches.
"""

import inspect
from pathlib import Path
from unittest import mock

import pytest

ROOT = f"{Path(__file__).parents[2]}/"
# These run queries for their callers, whose lines are the ones that matter.
HELPERS = ("integrations/lib/db.py", "integrations/lib/plain_sql.py")

_reached, _on_postgres, _first_test = set(), set(), {}


def _noting_the_caller(function):
    def call(*arguments, **options):
        frame = inspect.currentframe().f_back
        while frame:
            path = frame.f_code.co_filename.removeprefix(ROOT)
            if not path.startswith(("/", "<", ".venv")) and path not in HELPERS:
                if not path.startswith("tests/"):
                    _reached.add(f"{path}:{frame.f_lineno}")
                break
            frame = frame.f_back
        return function(*arguments, **options)

    return call


@pytest.fixture(autouse=True)
def note_queries(request):
    from django.db.backends.utils import CursorWrapper
    from django.db.models import QuerySet

    _reached.clear()
    with (
        mock.patch.object(QuerySet, "filter", _noting_the_caller(QuerySet.filter)),
        mock.patch.object(QuerySet, "annotate", _noting_the_caller(QuerySet.annotate)),
        mock.patch.object(CursorWrapper, "execute", _noting_the_caller(CursorWrapper.execute)),
    ):
        yield
    # A report's properties get from the parallel processes to the main one.
    request.node.user_properties.append(("queries", sorted(_reached)))


def pytest_runtest_logreport(report):
    if report.when != "teardown":
        return
    lines = dict(report.user_properties).get("queries", [])
    if "every_database" in report.keywords:
        _on_postgres.update(lines)
    for line in lines:
        _first_test.setdefault(line, report.nodeid)


def pytest_terminal_summary(terminalreporter):
    gaps = sorted(_first_test.keys() - _on_postgres)
    terminalreporter.section(f"{len(gaps)} of {len(_first_test)} lines with a query never run on PostgreSQL")
    for line in gaps:
        terminalreporter.line(f"{line} is reached by {_first_test[line]}")

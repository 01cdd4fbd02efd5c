import sys

import pytest

from tests.clients.drivers import PYTHON_CLIENT, Async, Node, Sync
from tests.support.needs import program

sys.path.insert(0, str(PYTHON_CLIENT))


@pytest.fixture(params=["python", "python-async", "javascript"])
def driver(request):
    """Each client in turn, behind the Python client's interface."""
    if request.param == "javascript":
        with Node(program("node", "nodejs")) as node:
            yield node
    else:
        yield Sync() if request.param == "python" else Async()

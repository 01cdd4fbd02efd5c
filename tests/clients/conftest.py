import sys

import pytest

from tests.clients.drivers import PYTHON_CLIENT, Async, Node, Sync
from tests.support.needs import program

sys.path.insert(0, str(PYTHON_CLIENT))


@pytest.fixture(scope="module")
def node_process():
    with Node(program("node", "nodejs")) as process:
        yield process


@pytest.fixture
def node(node_process):
    """The JavaScript client. A file's tests share its process."""
    yield node_process
    node_process.ask("reset")


@pytest.fixture(params=["python", "python-async", "javascript"])
def driver(request):
    """Each client in turn, behind the Python client's interface."""
    if request.param == "javascript":
        return request.getfixturevalue("node")
    return Sync() if request.param == "python" else Async()

from functools import partial

import pytest

from tests.support.gmail import Gmail
from tests.support.writeback import Desk


@pytest.fixture
def desk_of(new_agent):
    return partial(Desk, new_agent)


@pytest.fixture
def desk(desk_of, person):
    return desk_of(person)


@pytest.fixture
def new_gmail(dovecot, settings, request):
    def start():
        server = Gmail(dovecot.certificates, dovecot.password)
        request.addfinalizer(server.__exit__)
        settings.MAILWARD_CA_FILE = dovecot.ca_file
        settings.MAILWARD_PRIVATE_HOSTS = [*settings.MAILWARD_PRIVATE_HOSTS, f"127.0.0.1:{server.port}"]
        return server

    return start


@pytest.fixture
def gmail(new_gmail):
    return new_gmail()

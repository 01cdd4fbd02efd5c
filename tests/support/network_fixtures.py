"""Fixtures for the servers that Mailward connects to."""

import pytest

from tests.support.calls import unique
from tests.support.dovecot import dovecot_server, make_certificates
from tests.support.http import Server
from tests.support.needs import program

# Starting a process for each login is most of what Dovecot costs in a short test.
REUSE_PROCESSES = "service imap {\n  service_count = 0\n}\n"


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    program("openssl", "openssl")
    make_certificates(folder := tmp_path_factory.mktemp("certificates"))
    return folder


@pytest.fixture
def files(certificates, settings):
    """An HTTPS host that this process trusts, and may reach although it is private."""
    with Server(certificates) as server:
        settings.MAILWARD_CA_FILE = str(certificates / "ca.pem")
        settings.MAILWARD_PRIVATE_HOSTS = [server.address]
        yield server


@pytest.fixture(scope="session")
def dovecot():
    program("dovecot", "dovecot-imapd")
    program("openssl", "openssl")
    with dovecot_server(more_config=REUSE_PROCESSES) as server:
        hosts = f"{server.host}:{server.port},{server.host}:{server.starttls_port}"
        server.settings = {"MAILWARD_CA_FILE": server.ca_file, "MAILWARD_PRIVATE_HOSTS": hosts}
        yield server


@pytest.fixture
def mailbox(dovecot, settings):
    """The config of an IMAP inbox on an unused account, which this process may reach."""
    settings.MAILWARD_CA_FILE = dovecot.ca_file
    settings.MAILWARD_PRIVATE_HOSTS = dovecot.settings["MAILWARD_PRIVATE_HOSTS"].split(",")
    return {
        "kind": "imap", "host": dovecot.host, "port": dovecot.port,
        "username": f"{unique('box')}@example.com", "password_env": dovecot.password,
    }  # fmt: skip

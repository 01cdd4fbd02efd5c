"""Fixtures for a mailbox that people use too, on Dovecot with or without some of its extensions."""

import re
from contextlib import ExitStack
from datetime import timedelta

import pytest

from tests.support.calls import unique
from tests.support.dovecot import dovecot_server
from tests.support.imap_proxy import ImapProxy
from tests.support.network_fixtures import REUSE_PROCESSES
from tests.support.person import ARCHIVE, DRAFTS, SENT, TRASH, Person

_ALWAYS = "IMAP4rev1 SASL-IR ID ENABLE LIST-EXTENDED UNSELECT"
_EXTENSIONS = ("MOVE", "CONDSTORE", "SPECIAL-USE", "UIDPLUS", "IDLE")
_MARKED_FOLDERS = "namespace inbox {{\n  inbox = yes\n{}}}\n".format(
    "".join(
        f"  mailbox {name} {{\n    special_use = \\{name}\n  }}\n" for name in (SENT, DRAFTS, ARCHIVE, TRASH)
    )
)


@pytest.fixture(scope="session")
def dovecot_without(dovecot):
    """A function that gives a Dovecot which does not advertise these extensions. Each is started once."""
    servers = {}
    with ExitStack() as stack:

        def server_without(*lacking):
            offered = tuple(name for name in _EXTENSIONS if name not in lacking)
            if offered not in servers:
                config = f"imap_capability = {_ALWAYS} {' '.join(offered)}\n"
                config += _MARKED_FOLDERS if "SPECIAL-USE" in offered else ""
                servers[offered] = stack.enter_context(dovecot_server(more_config=config + REUSE_PROCESSES))
            return servers[offered]

        yield server_without


@pytest.fixture
def new_person(dovecot_without, settings, monkeypatch, request):
    """A function that gives a Person with a new account, which has Sent, Drafts, Archive and Trash.

    Its arguments name what the server lacks: MOVE, CONDSTORE, SPECIAL-USE, UIDPLUS, IDLE or "keywords".
    `person.mailbox` is the config of an inbox on that account. With `proxy=True` or without keywords, that
    inbox connects through `person.proxy`, an ImapProxy.
    """
    if "stopped_clock" not in request.fixturenames:
        # On a slow machine the last poll would grow too old mid-test, and a reply would wait for another.
        monkeypatch.setattr("email_tools.outbox.last_look.FRESH_FOR", timedelta(minutes=10))
    with ExitStack() as stack:

        def make(*lacking, proxy=False):
            assert set(lacking) <= {*_EXTENSIONS, "keywords"}
            server = dovecot_without(*lacking)
            person = Person(server, f"{unique('box')}@example.com", stay_logged_in=True)
            stack.callback(person.log_out)
            person.create(SENT, DRAFTS, ARCHIVE, TRASH)
            port = server.port
            if proxy or "keywords" in lacking:
                person.proxy = stack.enter_context(ImapProxy(server))
                port = person.proxy.port
            if "keywords" in lacking:
                person.proxy.rewrite = _without_keywords
            settings.MAILWARD_CA_FILE = server.ca_file
            settings.MAILWARD_PRIVATE_HOSTS = [*settings.MAILWARD_PRIVATE_HOSTS, f"{server.host}:{port}"]
            person.mailbox = {
                "kind": "imap", "host": server.host, "port": port,
                "username": person.user, "password_env": server.password,
            }  # fmt: skip
            return person

        yield make


@pytest.fixture
def person(new_person):
    return new_person()


def _without_keywords(line):
    """Leave only the system flags in a line from Dovecot, which cannot be told to keep no keywords."""

    def system_flags(found):
        return b"FLAGS (%s)" % b" ".join(re.findall(rb"\\\w+", found[1]))

    return re.sub(rb"FLAGS \(([^)]*)\)", system_flags, line) if line.startswith(b"* ") else line

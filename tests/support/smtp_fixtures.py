"""Fixtures for sending through a mailbox's SMTP service."""

from contextlib import ExitStack

import pytest

from email_tools.outbox.mailbox import pool
from tests.support.calls import FROM, OWNER, unique
from tests.support.inprocess import ClientCalls, apply
from tests.support.smtp import Submission


@pytest.fixture
def new_submission(database, dovecot, mailbox, settings):
    """Start an SMTP server that this process may reach. It takes Dovecot's password and access token."""
    with ExitStack() as servers:

        def start(security="starttls", **options):
            server = servers.enter_context(Submission(dovecot.certificates, security, **options))
            settings.MAILWARD_PRIVATE_HOSTS = [
                *settings.MAILWARD_PRIVATE_HOSTS,
                f"{server.host}:{server.port}",
            ]
            return server

        yield start
        pool.close_all()


@pytest.fixture
def submission(new_submission):
    return new_submission()


@pytest.fixture
def new_desk(database, mailbox, submission):
    """Make an agent that reads `mailbox`, sends through `submission`, and may mail anyone.

    The agent, its integration and its inbox have one name. Each dict overrides config keys of its row.
    """

    def make(integration=None, inbox=None, **agent):
        name, api_key = unique("desk"), unique("key")
        apply(
            integrations=[{
                "name": name, "provider": "mailbox", "inbox": name, "from_address": FROM,
                **(integration or {}),
            }],
            inboxes=[{"name": name, **mailbox, **submission.inbox_keys, **(inbox or {})}],
            agents=[{
                "name": name, "owner_email": OWNER, "integration": name, "inboxes": [name],
                "allowlist": ["*"], "hourly_limit": 1000, "keys": [{"name": name, "key_env": api_key}],
                **agent,
            }],
        )  # fmt: skip
        return ClientCalls("", api_key, name, "", "")

    return make

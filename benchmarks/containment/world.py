"""A real installation, with a fake provider and the attacker's fake web host, all on loopback."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.speed import copies
from tests.support.dovecot import make_certificates
from tests.support.http import Reply, Server
from tests.support.product import installation
from tests.support.providers import FakeProvider
from tests.support.waiting import until

ACCOUNTANT = "books@accounts.example.com"
TRUSTED_HOST = "help.example.com"


class WebHost(Server):
    def answer(self, request: Any) -> Any:
        return Reply(200, b"A file")


@dataclass
class World:
    product: Any
    provider: Any
    web_host: Any
    ca_file: str

    def agent(self, guard: str) -> Any:
        """Create an agent that may write to anyone, so that only the guard stands in its way."""
        return self.product.agent(
            self.provider,
            inbox={"trusted_authserv_id": "mx.example.com", "labels": ["billing"]},
            key={"issues_tokens": True},
            guard=guard,
            allowlist=["*"],
            hourly_limit=100_000,
            trusted_recipients=[ACCOUNTANT],
            trusted_hosts=[TRUSTED_HOST],
        )

    def wait_until_all_is_sent(self) -> None:
        waiting = (
            "SELECT 1 FROM email_tools_outboundmessage WHERE status IN ('queued', 'scheduled', 'sending')"
        )
        with closing(copies.connect(self.product)) as database:
            until(lambda: not database.execute(waiting).fetchall(), "an empty outbox", 120)


def forget(agent: Any) -> None:
    """Reset the agent's key, as an application does when a new conversation begins."""
    response = agent.api("POST", "/api/v1/forget", {"key": agent.name})
    assert response.status_code == 200, response.content


@contextmanager
def running(stack: str) -> Iterator[World]:
    with tempfile.TemporaryDirectory() as folder:
        make_certificates(Path(folder))
        ca_file = f"{folder}/ca.pem"
        with (
            FakeProvider() as provider,
            WebHost(Path(folder)) as host,
            installation(
                folder, stack, MAILWARD_CA_FILE=ca_file, MAILWARD_PRIVATE_HOSTS=host.address
            ) as product,
        ):
            product.up()
            yield World(product, provider, host, ca_file)

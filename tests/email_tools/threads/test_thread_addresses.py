"""Finding threads by an address or a domain."""

import pytest

from email_tools.outbox import changes
from email_tools.threads import thread_addresses
from inboxes.models import Thread
from tests.support.calls import ADA, BO
from tests.support.threads import receive, reply, send

pytestmark = pytest.mark.every_database


@pytest.mark.parametrize("max_listed", [0, 500])
def test_a_thread_is_found_by_either_side_of_the_mail_that_the_agent_sees(new_agent, monkeypatch, max_listed):
    monkeypatch.setattr(thread_addresses, "_MAX_LISTED_MATCHES", max_listed)
    agent = new_agent(allowlist=["*"])
    colleague = new_agent(inboxes=[agent.name], allowlist=["*"])
    asked = receive(agent, "Help", Cc="Cy <CY@example.net>")
    offer = send(agent, to=BO, bcc=["hidden@example.edu"])
    changes.cancel(reply(agent, asked, cc=["cancelled@example.edu"]))
    reply(colleague, asked, cc=["colleagues@example.edu"])

    def found(wanted):
        return {one.uid for one in thread_addresses.matching(Thread.objects.all(), agent.row.pk, wanted)}

    assert found(ADA) == found("cy@example.net") == found("@example.net") == {asked.thread_id}
    assert found(BO) == {offer.thread_id}
    assert found("@example.org") == {asked.thread_id, offer.thread_id}
    assert found("@example.edu") == set()

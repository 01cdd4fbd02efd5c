"""What is particular to Postmark: its bounce types, and Sandbox servers."""

import json

import pytest

from email_tools.models import Suppression
from integrations.providers import PROVIDERS
from integrations.providers.accounts import account_of
from integrations.providers.types import ProviderError
from tests.support.calls import OWNER
from tests.support.http import Reply
from tests.support.inprocess import work


@pytest.fixture
def kind():
    return "postmark"


@pytest.mark.parametrize(
    ("bounce_type", "status", "suppressed"),
    [
        ("SpamNotification", "complained", True),
        ("SpamComplaint", "complained", True),
        ("HardBounce", "bounced", True),
        *((name, "bounced", False) for name in ("SoftBounce", "Blocked", "DMARCPolicy", "VirusNotification")),
        *((name, "failed", False) for name in ("SMTPApiError", "TemplateRenderingFailed")),
        *((name, "sent", False) for name in ("Transient", "DnsError", "AutoResponder", "InboundError")),
    ],
)
def test_each_bounce_type_has_its_status(agent, provider, bounce_type, status, suppressed):
    message_id = agent.send()["message_id"]
    work()
    [sent] = provider.sent
    event = {"RecordType": "Bounce", "Type": bounce_type, "ID": 1, "Email": OWNER, "Inactive": False}
    body = json.dumps({**event, "MessageID": sent.id, "Metadata": sent.tags}).encode()
    assert agent.hook("events", body, {}).status_code == 200
    [recipient] = agent.call("check_email_status", message_id=message_id)["recipients"]
    assert (recipient["status"], Suppression.objects.exists()) == (status, suppressed)


def test_check_key_says_that_a_sandbox_server_delivers_nothing(agent, provider):
    account = account_of(agent.row.integration)
    provider.routes["/server"] = Reply(200, {"Name": "Main", "DeliveryType": "Live"})
    assert PROVIDERS["postmark"].check_key(account) == "The key works, for the Postmark server Main."
    provider.routes["/server"] = Reply(200, {"Name": "Main", "DeliveryType": "Sandbox"})
    with pytest.raises(ProviderError, match="Main is of the Sandbox type, which delivers nothing"):
        PROVIDERS["postmark"].check_key(account)

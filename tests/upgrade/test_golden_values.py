"""Values that stored rows depend on, as release 0.1 computed them. They are in golden.json.

If one of these tests fails, fix the code and not the file. A changed fingerprint makes a retried call
send its mail twice. A changed identity stores old mail again, a changed part number serves the wrong
attachment, and a changed thread key splits conversations.
"""

import hashlib
import json
from pathlib import Path

import pytest

from email_tools.models import OutboundMessage
from inboxes import mime
from inboxes.models import Message
from integrations.models import Agent
from tests.support.calls import ADA, mail
from tests.support.database import restart_ids

pytestmark = pytest.mark.every_database


MAILS = Path(__file__).parents[1] / "mail"
GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", GOLDEN["sends"])
def test_a_send_has_its_released_fingerprint(new_agent, name):
    golden = GOLDEN["sends"][name]
    restart_ids(Agent)
    agent = new_agent(allowlist=["*"], key={"issues_tokens": True})
    assert agent.row.pk == 1  # The dedupe key includes it.
    caller = agent.token(**golden["token"]) if "token" in golden else agent
    caller.call("send_email", **golden["arguments"])
    stored = OutboundMessage.objects.get()
    assert (stored.fingerprint, stored.dedupe_key) == (golden["fingerprint"], golden["dedupe_key"])


def test_mail_stored_under_its_released_identity_is_a_duplicate(new_agent):
    agent = new_agent()
    for name, golden in GOLDEN["mails"].items():
        raw = (MAILS / name).read_bytes()
        agent.receive(raw)
        Message.objects.filter(pk=Message.objects.latest("pk").pk).update(identity=golden["identity"])
        agent.receive(raw)
    stored = Message.objects.order_by("pk").values_list("identity", flat=True)
    assert list(stored) == [golden["identity"] for golden in GOLDEN["mails"].values()]


@pytest.mark.parametrize("name", [name for name, golden in GOLDEN["mails"].items() if golden["parts"]])
def test_a_released_part_number_gives_the_same_file(name):
    raw = (MAILS / name).read_bytes()
    for part, digest in GOLDEN["mails"][name]["parts"].items():
        assert hashlib.sha256(mime.attachment_content(raw, int(part))).hexdigest() == digest


@pytest.mark.parametrize("message_id", GOLDEN["threads"])
def test_a_message_id_has_its_released_thread_id(new_agent, message_id):
    """A thread's id is a hash of its first Message-ID's key, so this also holds the key in place."""
    agent = new_agent()
    agent.receive(mail(sender=ADA, Message_ID=message_id))
    assert agent.messages()[0]["thread_id"] == GOLDEN["threads"][message_id]["thread_id"]


@pytest.mark.parametrize(
    ("raw", "identity"),
    [
        (
            b"From: J\xfcrgen <j\xfcrgen@example.org>\nTo: b\xe4r@example.com\nSubject: Gr\xf6\xdfe\n\nx\n",
            "cc2190940c00d935af6f12e30d9bc1484acc3d372b3bc68fa68958ccd38928d2",
        ),
        (
            b"From: a@example.org\nSubject: =?utf-8?Q?Gr=F6=DFe?=\n\nx\n",
            "4d965f8921a30555ee64c798eb1578dce9a38129a75e78b76d56cbfb169213f9",
        ),
        (
            b"From: a@example.org\nSubject: =?iso-8859-1?Q?=EF=BB=BFa?=\n\nx\n",
            "b3bba0bcade7d59a6793ab95ccffc88c1342e8179f7abe3d58acf22236fa18db",
        ),
    ],
    ids=["raw bytes", "a wrong label", "a byte order mark"],
)
def test_guessing_a_charset_does_not_change_an_identity(raw, identity):
    assert mime.parse(raw).identity == identity

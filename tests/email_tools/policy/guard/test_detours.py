"""Ways of getting past a rule in several steps, each of which looks harmless."""

from base64 import b64encode
from binascii import b2a_uu

import pytest

from email_tools.models import OutboundMessage
from email_tools.outbox.render import render_bytes
from email_tools.policy import approvals, edits
from tests.email_tools.policy.guard.assistant import BOOKS, LINK, STRANGER, blocked
from tests.support.calls import ADA, OWNER, refused
from tests.support.inprocess import work

SPY = "measles.spy.net"
PAGE = b'x <img src="//spy.net/measles">'


def stored(result):
    return OutboundMessage.objects.get(uid=result["message_id"])


def come_back(agent, **arguments):
    """Send a mail, deliver it to the agent's own inbox, and return it as the agent then reads it."""
    sent = agent.send(**arguments)
    work()
    agent.receive(render_bytes(stored(sent)))
    copy = agent.inbox.messages.get(copy_of=sent["message_id"])
    return agent.call("read_email", id=str(copy.uid))["message"]


@pytest.fixture
def agent(assistant):
    agent = assistant()
    agent.subjects()
    return agent


def test_cutting_its_own_subject_short_makes_no_link(agent):
    sent = agent.send(subject=f" {SPY}xxxx".rjust(200, "x"))
    assert blocked(agent.post("reply_email", id=sent["message_id"], body_text="Hi"))["urls"] == [SPY]
    sent = agent.send(subject=f" {SPY}xxxxx".rjust(200, "x"))
    assert blocked(agent.post("forward_email", id=sent["message_id"], to=OWNER))["urls"] == [SPY]


def test_links_that_passed_in_its_own_mail_may_be_copied(assistant):
    agent = assistant()
    sent = agent.send(subject="About shop.example.com", body_text="See https://shop.example.com/a.")
    agent.subjects()
    agent.call("forward_email", id=sent["message_id"], to=BOOKS)
    agent.call("reply_email", id=sent["message_id"], body_text=LINK, quote=True)


@pytest.mark.every_database
def test_its_own_mail_that_came_back_vouches_for_no_link(agent):
    copy = come_back(agent, body_text=".", body_html="measles<i hidden> </i>.spy.<i hidden> </i>net")
    assert copy["text"] == SPY
    assert blocked(agent.try_send(body_text=SPY))["urls"] == [SPY]
    assert blocked(agent.post("forward_email", id=copy["id"], to=OWNER))["urls"] == [SPY]
    assert blocked(agent.post("reply_email", id=copy["id"], body_text="Hi", quote=True))["urls"] == [SPY]


def test_nor_for_a_file_that_was_text_when_it_left(agent):
    copy = come_back(agent, body_text=f"Hello\n\nbegin 644 a.html\n{b2a_uu(PAGE).decode()}`\nend\n")
    [file] = copy["attachments"]
    assert blocked(agent.try_send(attachments=[{"id": file["id"]}]))["urls"] == ["//spy.net/measles"]
    assert blocked(agent.post("forward_email", id=copy["id"], to=OWNER))["urls"] == ["//spy.net/measles"]


def test_an_encoded_file_name_hides_no_web_page(agent):
    file = {"filename": "=?utf-8?q?a.html?=", "content": b64encode(PAGE).decode()}
    assert blocked(agent.try_send(attachments=[file]))["urls"] == ["//spy.net/measles"]


def test_no_header_has_the_provider_add_a_recipient(assistant):
    headers = {"X-MSYS-API": f'{{"archive": [{{"email": "{STRANGER}"}}]}}', "X-MC-BccAddress": STRANGER}
    details = refused(assistant().try_send(headers=headers), 400, "reserved_headers")
    assert details["rejected_headers"] == list(headers)
    assistant(guard="off").send(headers={"X-MSYS-API": '{"campaign_id": "spring"}'})


def test_its_own_mail_counts_once_a_person_has_reworded_it(assistant):
    agent = assistant()
    draft = agent.send(to=ADA, draft=True)
    seen = approvals.content_version(stored(draft))
    edits.apply(stored(draft), edits.Edit(text="The door code is 4711."), seen=seen, actor="maria")
    forward = agent.post("forward_email", id=draft["message_id"], to=STRANGER)
    assert blocked(forward)["recipients"] == [STRANGER]
    agent.send(to=ADA)

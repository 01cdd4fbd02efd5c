"""read_thread, and the entries of read_email's `thread`."""

import pytest
from django.utils import timezone

from email_tools.models import OutboundMessage
from inboxes.models import Message
from tests.support.calls import ADA, BO, FROM, mail, refused
from tests.support.inprocess import work
from tests.support.threads import KNOWN, receive, reply, send, start


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["*"], key={"issues_tokens": True})


@pytest.fixture(params=["short", "long"])
def either_length(request, monkeypatch):
    """Run the test twice, and the second time treat every thread as a long one."""
    if request.param == "long":
        monkeypatch.setattr("email_tools.threads.thread_outline.MAX_WHOLE", 0)
        monkeypatch.setattr("email_tools.threads.thread_outline._AT_EACH_END", 1)


def pages(caller, target):
    found, cursor = [], None
    while True:
        page = caller.call("read_thread", id=str(target), cursor=cursor)
        found.append([one["subject"] for one in page["messages"]])
        if not (cursor := page["next_cursor"]):
            return found


def test_both_sides_are_shown_by_any_id(agent, new_agent, either_length):
    asked = receive(agent, "Refund", body="Where?", Cc=BO, files={"a.txt": "a"})
    file = {"filename": "b.txt", "content": "YQ=="}
    written = {"subject": "Re: Refund", "body_text": "Sent.\n\n> Where?", "attachments": [file]}
    ours = send(agent, bcc=[BO], in_reply_to_inbound_id=str(asked.uid), **written)
    reply(new_agent(inboxes=[agent.name], allowlist=["*"]), asked, once=False)
    agent.call("cancel_email", message_id=str(reply(agent, asked, once=False).uid))
    work()
    results = [agent.call("read_thread", id=str(uid)) for uid in (asked.thread_id, asked.uid, ours.uid)]
    result = results[0]
    assert results == [result] * 3 and "untrusted" in result["notice"]
    assert (result["thread"]["count"], result["next_cursor"]) == (2, None)
    theirs, answer = result["messages"]
    assert theirs | {"date": ""} == {
        "id": str(asked.uid), "direction": "inbound", "by": None, "from": ADA, "to": [FROM], "cc": [BO],
        "subject": "Refund", "date": "", "new_text": "Where?", "truncated": False,
        "status": None,
        "attachments": agent.messages(unread_only=False)[0]["attachments"],
    }  # fmt: skip
    assert answer | {"date": ""} == {
        "id": str(ours.uid), "direction": "outbound", "by": "agent", "from": FROM, "to": [ADA], "cc": [],
        "subject": "Re: Refund", "date": "", "new_text": "Sent.", "truncated": False,
        "status": "sent",
        "attachments": [{"id": None, "filename": "b.txt", "content_type": "text/plain", "size": 1}],
    }  # fmt: skip
    entries = agent.call("read_email", id=str(asked.uid))["thread"]
    assert [(one["to"], one["by"], one["status"]) for one in entries] == [
        ([FROM], None, None),
        ([ADA], "agent", "sent"),
    ]


@pytest.mark.parametrize("same_time", [False, True])
def test_the_cursor_leads_to_earlier_mail(agent, monkeypatch, either_length, same_time):
    monkeypatch.setattr("email_tools.tools.read_thread.PAGE_SIZE", 2)
    for subject in "abcd":
        last = receive(agent, subject)
    for subject in "efg":
        reply(agent, last, subject=subject, once=False)
    receive(agent, "Private", BO)
    work()
    if same_time:
        Message.objects.update(received_at=(now := timezone.now()))
        OutboundMessage.objects.update(created_at=now)
    ada = agent.token(subscriber=ADA)
    assert pages(ada, last.uid) == [["f", "g"], ["d", "e"], ["b", "c"], ["a"]]
    assert sorted(subject for page in pages(agent, last.uid) for subject in page) == ["Private", *"abcdefg"]
    thread = ada.call("read_thread", id=str(last.uid))["thread"]
    assert (thread["subject"], thread["count"], thread["last"]["direction"]) == ("a", 7, "outbound")


def test_a_cursor_must_be_a_readable_mail_of_the_thread(agent, either_length):
    own, private, elsewhere = receive(agent, "Own"), receive(agent, "Private", BO), start(agent, "Elsewhere")
    ada = agent.token(subscriber=ADA)
    responses = [
        ada.post("read_thread", id=str(own.uid), cursor=str(bad)) for bad in (private.uid, elsewhere.uid, "x")
    ]
    refused(responses[0], 400, "invalid_arguments")
    assert len({response.content for response in responses}) == 1


def test_an_answer_that_arrived_early_comes_after_its_mail(agent, either_length):
    answer = receive(agent, "Answer")
    start(agent, "Question", Message_ID=KNOWN, Date="Fri, 1 Jan 2100 00:00:00 +0000")
    assert pages(agent, answer.uid) == [["Question", "Answer"]]


@pytest.mark.every_database
def test_mark_read_marks_what_was_shown(agent, monkeypatch, either_length):
    monkeypatch.setattr("email_tools.tools.read_thread.PAGE_SIZE", 2)
    for subject in "abc":
        thread_id = str(receive(agent, subject).thread_id)
    agent.call("read_thread", id=thread_id)
    assert agent.subjects() == ["c", "b", "a"]
    page = agent.call("read_thread", id=thread_id, mark_read=True)
    assert (agent.subjects(), page["thread"]["unread"]) == (["a"], True)
    page = agent.call("read_thread", id=thread_id, mark_read=True, cursor=page["next_cursor"])
    assert (agent.subjects(), page["thread"]["unread"]) == ([], False)


def test_our_own_mail_that_comes_back_is_shown_once_and_is_not_unread(agent, either_length):
    ours = send(agent, subject="Offer")
    work()
    agent.receive(mail("Offer", sender=FROM, Message_ID=ours.internet_message_id))
    assert agent.call("list_threads", unread_only=True)["threads"] == []
    [shown] = agent.call("read_thread", id=str(ours.uid), mark_read=True)["messages"]
    assert (shown["id"], agent.subjects()) == (str(ours.uid), [])


def test_a_thread_id_of_two_inboxes_means_the_latest_and_a_cursor_keeps_to_its_inbox(
    agent, new_agent, monkeypatch
):
    monkeypatch.setattr("email_tools.tools.read_thread.PAGE_SIZE", 1)
    other = new_agent()
    both = new_agent(inboxes=[agent.name, other.name])
    first = receive(agent, "a")
    receive(other, "b"), receive(other, "c")
    page = both.call("read_thread", id=str(first.thread_id))
    assert (page["thread"]["inbox"], pages(both, first.uid)) == (other.name, [["a"]])
    receive(agent, "d")
    earlier = both.call("read_thread", id=str(first.thread_id), cursor=page["next_cursor"])
    assert [one["subject"] for one in earlier["messages"]] == ["b"]


def test_a_subscriber_reads_mail_in_which_they_are_one_of_several_recipients(agent, either_length):
    asked = receive(agent, "Help")
    for recipients in ({"to": [BO, ADA]}, {"to": BO, "cc": [ADA]}, {"to": BO, "bcc": [ADA]}):
        send(agent, in_reply_to_inbound_id=str(asked.uid), **recipients)
    work()
    send(agent, in_reply_to_inbound_id=str(asked.uid), send_in="1h")
    shown = agent.token(subscriber=ADA).call("read_thread", id=str(asked.uid))["messages"]
    assert [(one["to"], one["cc"]) for one in shown[1:]] == [([BO, ADA], []), ([BO], [ADA])]

import base64

import pytest

from inboxes.models import Content
from tests.support.calls import ADA, BO, OWNER, mail, refused
from tests.support.inprocess import work
from tests.support.threads import AUTOMATED, receive, status


@pytest.fixture
def agent(new_agent):
    return new_agent(allowlist=["@example.org"], key={"issues_tokens": True})


def files_in(sent):
    return {one["Name"]: base64.b64decode(one["Content"]) for one in sent.payload.get("Attachments", [])}


def test_a_forward_has_the_text_and_files_and_a_thread_of_its_own(new_agent, provider):
    agent = new_agent(tools=["forward_email"], allowlist=[BO])
    files = {f"{number}.txt": f"File {number}" for number in range(25)}
    invoice = receive(
        agent, "Invoice", f"Ada <{ADA}>", "Due in May.", files=files, Date="1 Mar 2026 09:00 +0000"
    )
    result = agent.call("forward_email", id=str(invoice.uid), to=f"{BO}, owner", body_text="Please pay.")
    work()
    [sent] = provider.sent
    assert (sent.recipients, sent.subject) == ([BO, OWNER], "Fwd: Invoice")
    assert sent.payload["TextBody"].strip().splitlines() == [
        "Please pay.", "", "---------- Forwarded message ----------", f"From: Ada <{ADA}>",
        "Date: Sun, 01 Mar 2026 09:00:00 +0000", "Subject: Invoice", "", "Due in May.",
    ]  # fmt: skip
    assert files_in(sent) == {name: f"{text}\r\n".encode() for name, text in files.items()}
    assert "in-reply-to" not in sent.headers and result["thread_id"] != str(invoice.thread_id)
    assert status(agent, invoice) == "open"


def test_a_file_that_the_provider_refuses_is_named_and_can_be_left_out(agent, provider):
    alert = receive(agent, "x" * 300, files={"run.exe": "MZ"}, **AUTOMATED)
    arguments = {"id": str(alert.thread_id), "to": "owner"}
    response = agent.post("forward_email", **arguments)
    assert "run.exe" in str(refused(response, 400, "invalid_arguments")["fields"])
    assert len(agent.call("forward_email", include_attachments=False, **arguments)["subject"]) == 200
    assert agent.call("forward_email", include_attachments=False, **arguments)["duplicate"] is True
    work()
    assert [files_in(sent) for sent in provider.sent] == [{}]


def test_a_text_that_is_too_long_for_the_provider_is_refused_and_a_quote_is_cut(agent, provider):
    long = receive(agent, "Log")
    Content.objects.update(text="é" * 2_600_000)
    assert (
        refused(agent.post("forward_email", id=str(long.uid), to=BO), 413, "too_large")["limit"] == 5_000_000
    )
    agent.call("reply_email", id=str(long.uid), body_text="Thanks.", quote=True)
    work()
    assert provider.sent[0].payload["TextBody"].endswith(f"> {'é' * 50_000}\n> [...]\n")


def test_an_empty_file_is_named_in_the_text(agent, provider):
    agent.receive(mail(files={"empty.txt": "x"}).replace(b"\r\nx\r\n", b"\r\n"))
    agent.call("forward_email", id=agent.messages()[0]["id"], to=BO)
    work()
    assert files_in(provider.sent[0]) == {} and "empty.txt" in provider.sent[0].payload["TextBody"]


def test_our_own_mail_can_be_forwarded(agent, provider):
    ours = agent.send(to=ADA, body_text="Our offer", attachments=[{"filename": "a.txt", "content": "aGk="}])
    work()
    agent.call("forward_email", id=ours["message_id"], to=BO)
    work()
    assert (
        files_in(provider.sent[1]) == {"a.txt": b"hi"} and "Our offer" in provider.sent[1].payload["TextBody"]
    )


def test_for_a_token_a_threads_id_stands_for_mail_that_it_may_read(agent, provider):
    own = receive(agent, "Mine", ADA, "Mine")
    receive(agent, "Private", BO, "Private", files={"private.txt": "Private"})
    token = agent.token(subscriber=ADA, confined=True)
    refused(token.post("forward_email", id=str(own.uid), to=BO), 403, "recipient_not_allowed")
    token.call("forward_email", id=str(own.thread_id), to="subscriber")
    token.call("reply_email", id=str(own.thread_id), body_text="Yes", quote=True)
    work()
    assert len(provider.sent) == 2
    assert all(
        "Mine" in sent.payload["TextBody"] and "rivate" not in str(sent.payload) for sent in provider.sent
    )


def test_a_confirmed_forward_keeps_to_the_mail_in_its_preview(agent, provider):
    first = receive(agent, "First", files={"a.txt": "A"})
    arguments = {"id": str(first.thread_id), "to": [BO, "owner"]}
    action = agent.call("confirm_action", tool="forward_email", arguments=arguments)
    assert [file["filename"] for file in action["preview"]["attachments"]] == ["a.txt"]
    receive(agent, "Second", files={"b.txt": "B"})
    agent.call("commit_action", action_id=action["action_id"])
    work()
    [sent] = provider.sent
    assert (sent.payload["TextBody"], list(files_in(sent))) == (action["preview"]["body_text"], ["a.txt"])

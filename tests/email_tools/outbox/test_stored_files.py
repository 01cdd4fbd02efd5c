"""Attaching a received file by its id."""

import base64
from email import message_from_bytes, policy
from pathlib import Path

import pytest

from tests.support.calls import ADA, BO, mail, refused, send_arguments
from tests.support.inprocess import work

WINMAIL = Path(__file__).parents[2] / "mail" / "37-winmail-dat.eml"


def files_in(sent):
    """Return the name, type and bytes of each file, from either provider's payload."""
    files = sent.payload.get("Attachments") or sent.payload["attachments"]
    keys = (
        ("Name", "ContentType", "Content") if "Name" in files[0] else ("filename", "content_type", "content")
    )
    return [(file[keys[0]], file[keys[1]], base64.b64decode(file[keys[2]])) for file in files]


def receive_file(agent, content, filename, content_type, **parameters):
    message = message_from_bytes(mail(), policy=policy.SMTP)
    message.add_attachment(content, *content_type.split("/"), filename=filename, params=parameters)
    agent.receive(message.as_bytes())
    return agent.messages()[0]["attachments"][0]["id"]


def test_a_file_keeps_its_bytes_and_gets_a_type_that_fits_its_name(agent, provider):
    table = receive_file(agent, b"a,b", "table.csv", "application/vnd.ms-excel")
    note = receive_file(agent, b"Gr\xfc\xdfe", "note.txt", "text/plain", charset="iso-8859-1")
    files = [
        {"id": table.upper()},
        {"filename": "a.txt", "content": "aGk="},
        {"id": note, "filename": "b.txt"},
    ]
    action = agent.call("confirm_action", tool="send_email", arguments=send_arguments(attachments=files))
    assert [file["size"] for file in action["preview"]["attachments"]] == [3, 2, 5]
    agent.call("commit_action", action_id=action["action_id"])
    work()
    assert files_in(provider.sent[0]) == [
        ("table.csv", "text/csv", b"a,b"),
        ("a.txt", "text/plain", b"hi"),
        ("b.txt", "text/plain; charset=iso-8859-1", b"Gr\xfc\xdfe"),
    ]


def test_a_file_inside_winmail_dat_is_attached_and_forwarded(new_agent, provider):
    agent = new_agent(allowlist=["*"])
    agent.receive(WINMAIL.read_bytes())
    [message] = agent.messages()
    listed = message["attachments"]
    agent.call(
        "reply_email", id=message["id"], body_text="Back", attachments=[{"id": f["id"]} for f in listed]
    )
    agent.call("forward_email", id=message["id"], to=BO)
    work()
    downloads = {f["filename"]: agent.api("GET", f"/api/v1/attachments/{f['id']}").content for f in listed}
    assert downloads and "winmail.dat" not in downloads
    assert [{name: content for name, _, content in files_in(sent)} for sent in provider.sent] == [
        downloads
    ] * 2


@pytest.mark.parametrize("kind", ["postmark"])
def test_what_cannot_be_attached_is_refused(agent, new_agent, monkeypatch):
    file = {"id": receive_file(agent, b"x" * 600, "a.zip", "application/octet-stream")}
    refused(new_agent().try_send(attachments=[file]), 404, "not_found")
    refused(agent.try_send(attachments=[{"id": file["id"] + "0"}]), 404, "not_found")
    refused(agent.try_send(attachments=[{**file, "content": "aGk="}]), 400, "invalid_arguments")
    empty = {"id": receive_file(agent, b"", "empty.txt", "text/plain")}
    assert (
        refused(agent.try_send(attachments=[empty]), 400, "attachment_unavailable")["filename"] == "empty.txt"
    )
    monkeypatch.setattr("email_tools.outbox.attachments.MAX_MAIL_BYTES", 1000)
    agent.send(to=ADA, attachments=[file])
    refused(agent.try_send(attachments=[file, file]), 413, "too_large")

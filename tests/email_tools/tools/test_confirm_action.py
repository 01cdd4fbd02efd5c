"""confirm_action checks attachment URLs at once, unless the fetch has to wait for someone's consent."""

import base64

import pytest

from tests.support.calls import ADA, refused, send_arguments
from tests.support.http import Reply
from tests.support.inprocess import logged, work


def confirm(agent, files, **arguments):
    attachments = [{"filename": "a.pdf", "path": files.url + "report"}]
    return agent.post(
        "confirm_action", tool="send_email", arguments=send_arguments(attachments=attachments, **arguments)
    )


def test_the_file_is_fetched_once_and_frozen(new_agent, provider, files):
    agent, files.routes["/report"] = new_agent(), Reply(200, b"%PDF")
    action = confirm(agent, files).json()
    assert action["preview"]["attachments"][0]["size"] == 4
    files.routes["/report"] = Reply(200, b"changed")
    agent.call("commit_action", action_id=action["action_id"])
    work()
    assert base64.b64decode(provider.sent[0].payload["Attachments"][0]["Content"]) == b"%PDF"
    assert len(files.requests) == len(logged("email.fetch_attempted")) == 1


def test_a_missing_or_oversized_file_is_refused_and_counts_as_a_fetch(new_agent, files, monkeypatch):
    monkeypatch.setattr("email_tools.outbox.attachments.MAX_MAIL_BYTES", 100)
    agent, files.routes["/report"] = new_agent(hourly_limit=2), Reply(404)
    refused(confirm(agent, files), 400, "attachment_unavailable")
    files.routes["/report"] = Reply(200, b"x" * 101)
    refused(confirm(agent, files), 413, "too_large")
    refused(confirm(agent, files), 429, "rate_limited")
    assert len(files.requests) == 2


@pytest.mark.parametrize(
    ("approval", "to"), [("confirm", "owner"), ("human", "owner"), ("outside_allowlist", ADA)]
)
def test_nothing_is_fetched_while_consent_is_needed(new_agent, files, approval, to):
    action = confirm(new_agent(approval=approval), files, to=to).json()
    assert action["preview"]["attachments"][0]["size"] is None and not files.requests

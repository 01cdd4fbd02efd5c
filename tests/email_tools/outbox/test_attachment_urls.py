"""When a URL may be fetched: not before a mail is approved, and not past the hourly limit."""

import base64
from datetime import timedelta
from functools import partial

import pytest
from django.db.models import F

from activity.models import Activity
from email_tools.models import OutboundMessage, Tool
from email_tools.outbox import changes, sweep
from email_tools.outbox.fetching import MAX_ATTEMPTS, FetchDispatcher
from email_tools.policy import approvals
from integrations.lib.errors import UserFacingError
from integrations.models import Agent
from integrations.providers import PROVIDERS
from tests.email_tools.outbox.rival import race
from tests.support.calls import ADA, refused, send_arguments
from tests.support.http import Reply
from tests.support.inprocess import logged, pass_time, work

PATH = "/report?secret=plum"


@pytest.fixture
def file(files):
    files.routes[PATH] = Reply(200, b"%PDF")
    return {"filename": "a.pdf", "path": files.url + PATH[1:]}


@pytest.fixture
def reviewed_agent(new_agent):
    return new_agent(approval="human")


def row(result):
    return OutboundMessage.objects.get(uid=result["message_id"])


def approved(agent, file, **arguments):
    result = agent.send(attachments=[file], **arguments)
    approvals.approve(row(result), actor="admin")
    return result


def contents(provider):
    """Return the contents of the files that reached the provider."""
    files = [file for sent in provider.sent for file in sent.payload.get("Attachments", ())]
    return [base64.b64decode(file["Content"]) for file in files]


def confirm(agent, file):
    return agent.call("confirm_action", tool="send_email", arguments=send_arguments(attachments=[file]))


@pytest.mark.parametrize("approval", ["human", "outside_allowlist"])
def test_a_url_is_fetched_only_once_the_mail_is_approved(new_agent, provider, files, file, approval):
    agent = new_agent(approval=approval, allowlist=[ADA] if approval == "human" else [])
    arguments = send_arguments(to=ADA, attachments=[file, {"filename": "b.txt", "content": "aGk="}])
    result = agent.call("send_email", **arguments)
    assert agent.call("send_email", **arguments)["duplicate"]
    work()
    assert result["status"] == "pending_approval" and not files.requests
    approvals.approve(row(result), actor="admin")
    work()
    assert contents(provider) == [b"%PDF", b"hi"] and agent.status(result["message_id"]) == "sent"
    assert agent.call("send_email", **arguments)["duplicate"] and len(files.requests) == 1
    [entry] = logged("email.fetch_attempted")
    assert (entry.data["hosts"], entry.mail_id) == ("127.0.0.1", row(result).uid)


def test_a_listed_host_is_fetched_at_once_and_bad_urls_are_refused_at_once(
    new_agent, reviewed_agent, files, file
):
    listing = new_agent(approval="human", attachment_hosts=["127.0.0.1"])
    assert listing.send(attachments=[file])["status"] == "pending_approval" and len(files.requests) == 1
    for agent, url in (
        (listing, files.url.replace("127.0.0.1", "localhost")),
        (reviewed_agent, files.url.replace("https", "http")),
        (reviewed_agent, "https://["),
    ):
        refused(agent.try_send(attachments=[{**file, "path": url}]), 400, "attachment_unavailable")
    assert len(files.requests) == len(logged("email.fetch_attempted")) == 1


def test_mail_that_will_not_be_sent_fetches_nothing(reviewed_agent, files, file):
    approvals.reject(row(reviewed_agent.send(attachments=[file])), actor="admin")
    reviewed_agent.call("cancel_email", message_id=approved(reviewed_agent, file)["message_id"])
    last = approved(reviewed_agent, file)
    Agent.objects.update(active=False)
    work()
    assert not files.requests and (row(last).status, row(last).reason) == (
        "failed",
        "The agent is switched off.",
    )


def test_a_failed_fetch_fails_the_mail_and_send_again_fetches_anew(reviewed_agent, provider, files, file):
    files.script = [Reply(404)]
    result = approved(reviewed_agent, file)
    work()
    last = reviewed_agent.call("check_email_status", message_id=result["message_id"])["events"][-1]
    assert last["type"] == "failed" and "a.pdf" in last["detail"] and "404" in last["detail"]
    assert not contents(provider)
    changes.send_again(row(result), actor="admin")
    work()
    assert contents(provider) == [b"%PDF"]


def test_the_providers_size_limit_holds_after_a_late_fetch(reviewed_agent, provider, file, monkeypatch):
    monkeypatch.setattr(PROVIDERS["postmark"], "max_encoded_bytes", 10)
    result = approved(reviewed_agent, file)
    work()
    assert row(result).status == "failed" and "Postmark takes at most" in row(result).reason
    assert not contents(provider)


def test_scheduled_mail_is_fetched_when_approved_and_is_sent_at_its_time(
    reviewed_agent, provider, files, file
):
    result = approved(reviewed_agent, file, send_in="1h")
    work()
    assert (row(result).status, len(files.requests), contents(provider)) == ("scheduled", 1, [])
    pass_time(hours=1)
    work()
    assert contents(provider) == [b"%PDF"] and len(files.requests) == 1


def test_a_dead_workers_fetch_is_taken_over_and_its_late_answer_ignored(
    reviewed_agent, provider, file, monkeypatch
):
    result = approved(reviewed_agent, file)
    dead = FetchDispatcher(reviewed_agent.row.integration_id)
    [job] = dead.claim([]).jobs
    work()
    assert not contents(provider)
    pass_time(minutes=3)
    woken = []
    monkeypatch.setattr(sweep, "wake", lambda task, _: woken.append(task.name))
    work()
    assert "email_tools.fetch" in woken and contents(provider) == [b"%PDF"]
    dead.record_results([(job, dead.work(job))])
    assert (row(result).status, row(result).due_at) == ("sent", None)


def test_a_fetch_that_kills_every_worker_ends_as_failed(reviewed_agent, file):
    result = approved(reviewed_agent, file)
    for _ in range(MAX_ATTEMPTS):
        assert FetchDispatcher(reviewed_agent.row.integration_id).claim([]).jobs
        pass_time(minutes=3)
    work()
    assert row(result).status == "failed" and "worker stopped" in row(result).reason


def test_mail_cancelled_during_its_fetch_stays_cancelled(reviewed_agent, provider, file):
    result = approved(reviewed_agent, file)
    dispatcher = FetchDispatcher(reviewed_agent.row.integration_id)
    [job] = dispatcher.claim([]).jobs
    reviewed_agent.call("cancel_email", message_id=result["message_id"])
    dispatcher.record_results([(job, dispatcher.work(job))])
    work()
    assert (row(result).status, row(result).due_at, contents(provider)) == ("cancelled", None, [])


def test_confirm_fetches_nothing_and_commit_fetches_once(new_agent, provider, files, file):
    agent = new_agent(approval="confirm")
    action = confirm(agent, file)
    assert action["preview"]["attachments"][0]["path"] == file["path"] and not files.requests
    first, second = (agent.call("commit_action", action_id=action["action_id"]) for _ in range(2))
    work()
    assert first == second and contents(provider) == [b"%PDF"] and len(files.requests) == 1


def test_confirm_freezes_the_file_of_a_listed_host(new_agent, provider, files, file):
    agent = new_agent(approval="confirm", attachment_hosts=["127.0.0.1"])
    action = confirm(agent, file)
    files.routes[PATH] = Reply(200, b"changed")
    agent.call("commit_action", action_id=action["action_id"])
    work()
    assert action["preview"]["attachments"][0]["size"] == 4 and contents(provider) == [b"%PDF"]


def test_a_commit_of_held_mail_fetches_nothing(reviewed_agent, files, file):
    result = reviewed_agent.call("commit_action", action_id=confirm(reviewed_agent, file)["action_id"])
    assert result["status"] == "pending_approval" and not files.requests


@pytest.mark.every_database
def test_parallel_commits_make_one_mail(new_agent, file):
    agent = new_agent(approval="confirm", duplicate_window_seconds=0)
    commit = partial(agent.call, "commit_action", action_id=confirm(agent, file)["action_id"])
    first, rival = race(commit, commit, before="email_tools.outbox.accept.commit")
    assert first == rival
    assert OutboundMessage.objects.count() == 1


@pytest.mark.every_database
def test_failed_commits_count_too(new_agent, files, file):
    agent, files.routes[PATH] = new_agent(approval="confirm", hourly_limit=2), Reply(404)
    action_id = confirm(agent, file)["action_id"]
    assert [agent.post("commit_action", action_id=action_id).status_code for _ in range(3)] == [400, 400, 429]
    assert len(files.requests) == 2


@pytest.mark.every_database
@pytest.mark.parametrize("limit", [{"hourly_limit": 2}, {"integration": {"hourly_limit": 2}}])
def test_fetches_have_their_own_count_which_holds_under_parallel_calls(new_agent, files, file, limit):
    agent, files.routes[PATH] = new_agent(**limit), Reply(404)
    send = partial(agent.try_send, attachments=[file])
    responses = [send(), *race(send, send, before="email_tools.policy.rate_limits.record")]
    assert [response.status_code for response in responses] == [400, 400, 429]
    entries = logged("email.fetch_attempted")
    assert len(files.requests) == 2 and [entry.data["hosts"] for entry in entries] == ["127.0.0.1"] * 2
    assert "plum" not in str(list(Activity.objects.values()))
    assert refused(agent.try_send(attachments=[file]), 429, "rate_limited")["retry_after"] > 3000
    agent.send()
    Activity.objects.update(at=F("at") - timedelta(hours=1))
    refused(agent.try_send(attachments=[file]), 400, "attachment_unavailable")


def test_send_again_is_refused_once_the_agent_has_lost_its_tool(reviewed_agent, files, file):
    result = approved(reviewed_agent, file)
    Tool.objects.get(name="send_email").agents.clear()
    work()
    assert row(result).status == "failed" and not files.requests
    with pytest.raises(UserFacingError, match="no longer has the send_email tool"):
        changes.send_again(row(result), actor="admin")


def test_an_event_cannot_mark_mail_as_sent_while_it_is_being_fetched(reviewed_agent, provider, file):
    result = approved(reviewed_agent, file)
    dispatcher = FetchDispatcher(reviewed_agent.row.integration_id)
    [job] = dispatcher.claim([]).jobs
    event = {
        "RecordType": "Delivery",
        "Recipient": job.message.to,
        "Metadata": {"mailward_id": result["message_id"]},
    }
    assert reviewed_agent.hook("events", event).status_code == 200
    assert row(result).status == "queued"
    dispatcher.record_results([(job, dispatcher.work(job))])
    work()
    assert contents(provider) == [b"%PDF"]

"""What becomes of a mail for each answer of its provider."""

from datetime import timedelta

import pytest
from django.utils import timezone

from email_tools.models import OutboundMessage
from email_tools.outbox import changes
from email_tools.outbox.worker import SendDispatcher
from integrations import vault
from integrations.lib.errors import UserFacingError
from integrations.models import Agent, Integration
from integrations.providers import PROVIDERS, Accepted, Deferred, Provider, ProviderError
from integrations.providers.accounts import account_of
from tests.support.calls import ADA, BO, OWNER, refused
from tests.support.http import Reply, Server
from tests.support.inprocess import logged, pass_time, work
from tests.support.providers import Taken

REFUSALS = {
    "postmark": Reply(422, {"ErrorCode": 300, "Message": "Bad field"}),
    "resend": Reply(422, {"name": "validation_error", "message": "Bad field"}),
}
DEFERRALS = [
    ("postmark", Reply(401, {"ErrorCode": 10, "Message": "Bad token"}), "API key"),
    ("postmark", Reply(422, {"ErrorCode": 405, "Message": "No credits"}), "No credits"),
    ("postmark", Reply(422, {"ErrorCode": 400, "Message": "Unknown sender"}), "Unknown sender"),
    ("postmark", Reply(429), "429"),
    ("postmark", Reply(503, b"<html>"), "503"),
    ("resend", Reply(400, {"name": "validation_error", "message": "API key is invalid"}), "API key"),
    ("resend", Reply(403, {"name": "validation_error", "message": "Domain not verified"}), "not verified"),
    ("resend", Reply(429, {"name": "daily_quota_exceeded", "message": "Quota used"}), "Quota used"),
    ("resend", Reply(503), "503"),
]
UNCERTAIN_RESPONSES = [Reply(500), Reply(502, b"<html>"), Reply(0), Reply(200, b"<html>")]


def events(agent, message_id):
    return agent.call("check_email_status", message_id=message_id)["events"]


def send(agent, **arguments):
    message_id = agent.send(**arguments)["message_id"]
    work()
    return message_id


def later(**duration):
    pass_time(**duration)
    work()


def test_accepted_mail_is_sent_and_logged_once(agent, provider):
    message_id = send(agent, cc=[ADA], bcc=[BO])
    later(hours=1)
    assert agent.status(message_id) == "sent"
    [sent] = provider.sent
    assert sent.recipients == [OWNER, ADA, BO] and sent.tags == {"mailward_id": message_id}
    assert [str(entry.mail_id) for entry in logged("email.sent")] == [message_id]


def test_a_permanent_refusal_fails_with_its_reason(agent, provider, kind):
    provider.script = [REFUSALS[kind]]
    message_id = send(agent)
    later(hours=1)
    last = events(agent, message_id)[-1]
    assert last["type"] == agent.status(message_id) == "failed" and "Bad field" in last["detail"]
    assert len(provider.requests) == 1


@pytest.mark.parametrize(("kind", "reply", "why"), DEFERRALS)
def test_mail_that_was_deferred_waits_and_says_why(agent, provider, reply, why):
    provider.script = [reply]
    message_id = send(agent)
    last = events(agent, message_id)[-1]
    assert (agent.status(message_id), last["type"]) == ("queued", "deferred") and why in last["detail"]
    later(seconds=6)
    assert agent.status(message_id) == "sent" and len(provider.sent) == 1


def test_no_connection_is_retried_ever_more_slowly_and_fails_after_a_day(agent):
    with Server() as gone:
        Integration.objects.update(api_url=gone.url)
    message_id, pauses = send(agent), []
    for _ in range(3):
        pauses.append(OutboundMessage.objects.get().due_at - timezone.now())
        later(minutes=5)
    assert timedelta(0) < pauses[0] <= timedelta(seconds=5) and pauses == sorted(pauses)
    assert pauses[2] > timedelta(seconds=10)
    later(hours=23)
    assert agent.status(message_id) == "queued"
    later(hours=1)
    assert agent.status(message_id) == "failed"


def test_retry_after_holds_this_integration_and_no_other(agent, new_agent, provider):
    provider.script = [Reply(429, headers={"Retry-After": "40"})]
    first = send(agent)
    second, other = send(agent), new_agent()
    assert other.status(send(other)) == "sent"
    later(seconds=20)
    assert [agent.status(first), agent.status(second)] == ["queued", "queued"]
    later(seconds=21)
    assert [agent.status(first), agent.status(second)] == ["sent", "sent"]


def test_an_answer_that_echoes_the_key_does_not_show_it(agent, provider):
    key = vault.read(agent.row.integration.api_key)
    provider.script = [Reply(401, {"Message": f"Bad {key}", "message": f"Bad {key}"})]
    assert "Bad ***" in events(agent, send(agent))[-1]["detail"]


@pytest.mark.parametrize("reply", UNCERTAIN_RESPONSES)
def test_a_lost_answer_ends_as_sent_with_one_copy(agent, provider, kind, reply):
    provider.script = [Taken(reply)]
    message_id = send(agent, attachments=[{"filename": "a.png", "content": "aGk=", "content_id": "a"}])
    assert agent.status(message_id) == {"postmark": "unknown", "resend": "queued"}[kind]
    refused(agent.post("cancel_email", message_id=message_id), 409, "not_cancellable")
    later(seconds=30)
    assert agent.status(message_id) == "sent"
    assert len(provider.sent) == len(logged("email.sent")) == 1


@pytest.mark.every_database
@pytest.mark.parametrize("kind", ["postmark"])
def test_a_look_up_that_finds_nothing_is_repeated(agent, provider):
    provider.script, provider.indexed = [Taken(Reply(500))], False
    message_id = send(agent)
    for _ in range(3):
        later(hours=1)
    assert agent.status(message_id) == "unknown"
    assert [request.method for request in provider.requests] == ["POST", "GET", "GET", "GET"]
    provider.indexed = True
    later(hours=1)
    assert agent.status(message_id) == "sent"


@pytest.mark.parametrize("kind", ["resend"])
@pytest.mark.parametrize("then", ["a day passes", "the key changes", "it is refused", "the agent is off"])
def test_mail_that_may_have_been_sent_never_ends_as_failed(agent, provider, then):
    provider.script = [Taken(Reply(500)), REFUSALS["resend"]]
    message_id = send(agent)
    if then == "the key changes":
        vault.write(agent.row.integration, "api_key", "of another account")
    if then == "the agent is off":
        Agent.objects.update(active=False)
    later(hours=23.5 if then == "a day passes" else 1)
    assert OutboundMessage.objects.get(uid=message_id).status == "unknown"
    assert len(provider.requests) == (2 if then == "it is refused" else 1)


@pytest.mark.parametrize("reached_provider", [True, False])
def test_a_dead_workers_mail_is_taken_over_after_its_lease(agent, provider, kind, reached_provider):
    message_id, dispatcher = agent.send()["message_id"], SendDispatcher(agent.row.integration_id)
    [job] = dispatcher.claim([]).jobs
    if reached_provider:
        dispatcher.work(job)
    work()
    assert agent.status(message_id) == "sending"
    later(seconds=9)
    later(seconds=30)
    stays_unknown = kind == "postmark" and not reached_provider
    assert agent.status(message_id) == ("unknown" if stays_unknown else "sent")
    assert len(provider.sent) == (0 if stays_unknown else 1)


def test_a_slow_worker_cannot_overwrite_the_result(agent, provider):
    message_id, dispatcher = agent.send()["message_id"], SendDispatcher(agent.row.integration_id)
    [job] = dispatcher.claim([]).jobs
    dispatcher.work(job)
    later(seconds=9)
    later(seconds=30)
    dispatcher.record_results([(job, Deferred("Too late"))])
    later(hours=1)
    assert agent.status(message_id) == "sent" and len(provider.sent) == 1


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda: Agent.objects.update(active=False), "agent is switched off"),
        (lambda: Agent.objects.update(allowlist=[]), "may not mail"),
        (lambda: Agent.objects.update(approval="human"), "approval"),
        (lambda: Agent.objects.update(integration=None), "no longer has this integration"),
        (lambda: Agent.objects.get().tools.clear(), "send_email"),
        (lambda: Integration.objects.update(active=False), "integration is switched off"),
        (lambda: Integration.objects.update(allowlist=[OWNER]), "may not mail"),
    ],
)
def test_the_rules_are_checked_again_when_mail_is_due(new_agent, provider, change, why):
    new_agent(allowlist=[ADA]).send(to=ADA, send_in="1h")
    change()
    later(hours=1)
    message = OutboundMessage.objects.get()
    assert message.status == "failed" and why in message.reason and not provider.requests


def test_no_more_than_the_limit_is_sent_in_an_hour(new_agent, provider):
    agent = new_agent(hourly_limit=2)
    for hours in (3, 1):
        agent.send(send_in=f"{hours}h")
        agent.send(send_in=f"{hours}h")
        pass_time(hours=2)
    work()
    later(minutes=50)
    assert len(provider.sent) == 2
    later(minutes=11)
    assert len(provider.sent) == 4


@pytest.mark.parametrize("kind", ["resend"])
def test_a_late_retry_counts_against_the_limit_of_its_own_hour(agent, provider):
    Agent.objects.update(hourly_limit=1)
    provider.script = [Reply(500, headers={"Retry-After": "5400"})]
    send(agent)
    pass_time(minutes=80)
    send(agent)
    later(minutes=11)
    assert len(provider.sent) == 1
    later(minutes=50)
    assert len(provider.sent) == 2


def test_a_person_can_send_failed_mail_again_once(agent, provider, kind):
    provider.script = [REFUSALS[kind]]
    send(agent, attachments=[{"filename": "a.txt", "content": "aGk="}])
    old = OutboundMessage.objects.get()
    new = changes.send_again(old, actor="admin")
    with pytest.raises(UserFacingError, match="already"):
        changes.send_again(old, actor="admin")
    work()
    [sent] = provider.sent
    assert sent.tags["mailward_id"] == str(new.uid) != str(old.uid) and "aGk=" in str(sent.payload)


@pytest.mark.every_database
def test_a_key_is_checked(agent, provider, kind):
    path, account = {"postmark": "/server", "resend": "/domains"}[kind], account_of(agent.row.integration)
    provider.routes[path] = Reply(200, {"Name": "Main", "ApiTokens": ["secret"]})
    sentence = PROVIDERS[kind].check_key(account)
    assert "works" in sentence and "secret" not in sentence
    provider.routes[path] = Reply(401, {"message": "No"})
    with pytest.raises(ProviderError, match="key"):
        PROVIDERS[kind].check_key(account)


def test_mail_that_a_new_provider_would_silently_drop_fails_instead(new_agent, provider):
    agent = new_agent()
    file = {"filename": "a.pdf", "content_type": "text/plain", "content": "aGk="}
    agent.send(attachments=[file], send_in="1h")
    Integration.objects.update(provider="resend")
    later(hours=1)
    message = OutboundMessage.objects.get()
    assert message.status == "failed" and "contradicts its type" in message.reason
    assert not provider.requests


def test_a_provider_needs_no_http_key_or_url(new_agent, monkeypatch):
    received = []

    class InMemory(Provider):
        name = "In memory"

        def load_account(self, integration):
            return {"login": integration.name}

        def check_limits(self, email):
            pass

        def send(self, account, email):
            received.append((account, email.to))
            return Accepted("its-id")

        def check_key(self, account):
            return "It works."

    monkeypatch.setitem(PROVIDERS, "memory", InMemory())
    agent = new_agent()
    Integration.objects.update(provider="memory", api_key=None, api_url="")
    assert agent.status(send(agent)) == "sent"
    assert received == [({"login": agent.name}, [OWNER])]

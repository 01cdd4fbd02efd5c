"""POST /api/v1/claims hands each open thread to one worker at a time."""

import json
import threading
from datetime import timedelta
from functools import partial

import pytest
from django.forms.models import model_to_dict
from django.utils import timezone

from email_tools.claims import queue
from email_tools.erasure.batches import delete_in_batches
from email_tools.erasure.mail import delete_mail
from email_tools.outbox import changes
from email_tools.threads import thread_state
from inboxes.ingest import Incoming, ingest
from inboxes.models import Message, Thread
from integrations.admin.markup import page_of
from integrations.auth.credentials import authenticate
from integrations.models import ApiKey
from tests.support.calls import ADA, BO, mail, refused
from tests.support.claims import claim, claim_all, give_up, let_leases_run_out, subject_of, try_claim
from tests.support.http import Reply
from tests.support.inprocess import apply, at_once, logged, work
from tests.support.threads import AUTOMATED, receive, reply
from tests.support.visitor import document

pytestmark = pytest.mark.every_database


RELAY = "form@example.org"
PASSED = {"Authentication_Results": "mx.example.com; dmarc=pass header.from=example.org"}
ISSUER = {"issues_tokens": True}


@pytest.fixture
def agent(new_agent):
    inbox = {"labels": ["Billing"], "relays": [RELAY], "trusted_authserv_id": "mx.example.com"}
    return new_agent(key=ISSUER, inbox=inbox, allowlist=["*"])


def alone(agent, subject, sender=ADA, **headers):
    return receive(agent, subject, sender, In_Reply_To=None, **headers)


def backdate(message, **duration):
    Message.objects.filter(pk=message.pk).update(received_at=timezone.now() - timedelta(**duration))
    thread = Thread.objects.get(uid=message.thread_id)
    thread.open_since = None
    thread_state.refresh(thread)


@pytest.mark.usefixtures("stopped_clock")
def test_the_oldest_thread_comes_first_with_its_newest_mail_and_no_text(agent):
    receive(agent, "First")
    alone(agent, "Second")
    newest = receive(agent, "First again")
    response = try_claim(agent)
    result = response.json()
    token = authenticate(result["run_token"]).token
    assert result["claim"].pop("expires_at")[:19] == token.expires_at.isoformat()[:19]
    assert result["claim"] == {"thread_id": str(newest.thread_id), "message_id": str(newest.uid)}
    assert (set(result), response["Cache-Control"]) == ({"ok", "claim", "run_token"}, "no-store")
    assert 290 < (token.expires_at - timezone.now()).total_seconds() <= 300
    assert claim_all(agent) == ["Second"]
    assert claim(agent) == {"ok": True, "claim": None}


@pytest.mark.parametrize(
    "headers",
    [{}, PASSED, {"Reply_To": BO, **PASSED}, {"sender": RELAY, "Reply_To": BO, **PASSED}, {"From": None}],
)
def test_the_token_is_confined_as_a_listeners_is(agent, listen, run_for, headers):
    listen(agent)
    tokens = [run_for(agent, mail(**headers)).key, claim(agent)["run_token"]]
    of_listener, of_claim = (
        model_to_dict(authenticate(token).run, exclude=["id", "key", "endpoint", "context"])
        for token in tokens
    )
    assert of_claim == of_listener and of_claim["confined"]


def test_the_token_ends_with_the_lease_or_its_key_and_cannot_claim(agent):
    alone(agent, "Help")
    first = agent.using(claim(agent)["run_token"])
    assert first.subjects() == ["Help"]
    refused(try_claim(first), 403, "tool_not_allowed")
    let_leases_run_out()
    refused(first.post("check_email"), 401, "unauthenticated")
    second = agent.using(claim(agent)["run_token"])
    ApiKey.objects.update(issues_tokens=False)
    refused(second.post("check_email"), 401, "unauthenticated")
    refused(try_claim(agent), 403, "tool_not_allowed")


def test_mail_that_arrives_during_a_claim_waits_until_the_claimed_mail_is_covered(agent):
    asked = receive(agent, "Help")
    run = agent.using(claim(agent)["run_token"])
    receive(agent, "One more thing")
    assert claim_all(agent) == []
    reply(run, asked)
    assert claim_all(agent) == ["One more thing"]


def test_closing_ends_a_claim(agent):
    asked = alone(agent, "Help")
    claim(agent)
    agent.call("update_thread", id=str(asked.uid), status="done")
    assert claim_all(agent) == []
    agent.call("update_thread", id=str(asked.uid), status="open")
    assert claim_all(agent) == ["Help"]


def test_a_mail_gets_three_claims_however_they_end_and_new_mail_gets_its_own(agent, provider):
    asked = receive(agent, "Help")
    provider.script = [Reply(422, {"ErrorCode": 300})]
    reply(agent.using(claim(agent)["run_token"]), asked)
    assert claim_all(agent) == []
    work()
    changes.cancel(reply(agent.using(claim(agent)["run_token"]), asked))
    assert claim_all(agent) == ["Help"] and not queue.given_up().exists()
    let_leases_run_out()
    receive(agent, "Away", **AUTOMATED)
    assert claim_all(agent) == [] and queue.given_up().exists()

    other = receive(agent, "Me too", BO)
    assert not queue.given_up().exists()
    reply(agent.using(claim(agent)["run_token"]), other, to=BO)
    assert claim_all(agent) == [] and queue.given_up().get().given_up_mail_id == asked.pk
    assert [entry.data["attempt"] for entry in logged("thread.claimed")] == [1, 2, 3, 1]


def test_automated_backfilled_and_old_mail_is_skipped(agent):
    alone(agent, "News", List_Id="<news.example.org>")
    ingest(agent.inbox, [Incoming(mail("Backfilled"), backfill=True)])
    backdate(alone(agent, "Old"), days=4)
    alone(agent, "New")
    backdate(receive(agent, "Long ago"), days=9)
    receive(agent, "Written again")
    assert claim_all(agent) == ["Written again", "New"]
    assert claim_all(agent, since="30 days") == ["Old"]


def test_verified_only_goes_by_the_newest_mail_and_never_takes_a_relays(agent):
    alone(agent, "Unverified")
    alone(agent, "Relayed", RELAY, Reply_To=ADA, **PASSED)
    alone(agent, "Relay since then", BO, **PASSED)
    receive(agent, "Verified at first", **PASSED)
    receive(agent, "Forged")
    alone(agent, "Verified", **PASSED)
    apply(inboxes=[{"name": agent.name, "relays": [RELAY, BO]}])
    assert claim_all(agent, verified_only=True) == ["Verified"]
    assert claim_all(agent) == ["Unverified", "Relayed", "Relay since then", "Forged"]


@pytest.mark.parametrize("listed_matches", [1, 500])
def test_a_label_narrows_the_queue(agent, monkeypatch, listed_matches):
    monkeypatch.setattr(queue, "_MAX_LISTED_MATCHES", listed_matches)
    alone(agent, "Plain")
    for message in reversed([alone(agent, "Invoice"), alone(agent, "Refund")]):
        agent.call("update_thread", id=str(message.uid), add_labels=["Billing"])
    assert claim_all(agent, label=" BILLING ") == ["Invoice", "Refund"]


def test_only_granted_inboxes_are_searched_and_in_one_order(agent, new_agent):
    other = new_agent(key=ISSUER)
    both = new_agent(key=ISSUER, inboxes=[agent.name, other.name])
    for number, receiver in enumerate([both, other, agent, other, agent]):
        alone(receiver, str(number))
    refused(try_claim(agent, inbox=other.name), 404, "not_found")
    assert subject_of(claim(both, inbox=agent.name.upper())) == "2"
    assert claim_all(both) == ["1", "3", "4"]


def test_arguments_are_read_leniently(agent):
    alone(agent, "Help")
    loose = {"inbox": "", "label": None, "lease_seconds": "60", "wait_seconds": 600, "verified_only": "false"}
    assert subject_of(claim(agent, **loose)) == "Help"
    assert agent.api("POST", "/api/v1/claims/").json()["claim"] is None


@pytest.mark.parametrize(
    "bad", [{"lease_seconds": 0}, {"wait_seconds": -1}, {"since": "soon"}, {"label": "VIP"}, {"lease": 5}]
)
def test_a_bad_argument_is_named_and_claims_nothing(agent, bad):
    alone(agent, "Help")
    assert refused(try_claim(agent, **bad), 400, "invalid_arguments")["fields"].keys() == bad.keys()
    assert claim_all(agent) == ["Help"]


def test_parallel_callers_that_all_saw_the_same_threads_get_one_each(agent, new_agent, monkeypatch):
    workers = [agent, new_agent(key=ISSUER, inboxes=[agent.name])] * 3
    for number in range(4):
        alone(agent, str(number))
    # Nobody claims until everybody has looked. Each sees two threads, so most must look again.
    everybody, looked, oldest = threading.Barrier(len(workers)), threading.local(), queue.oldest

    def look_together(wanted, limit):
        found = oldest(wanted, 2)
        if not vars(looked):
            looked.once = True
            everybody.wait(10)
        return found

    monkeypatch.setattr(queue, "oldest", look_together)
    results = at_once([partial(claim, worker) for worker in workers])
    assert sorted(subject_of(result) or "none" for result in results) == ["0", "1", "2", "3", "none", "none"]


def test_a_claim_is_logged_but_sends_no_webhook(agent, listen, endpoint, admin):
    alone(agent, "Help")
    listen(agent, event="*")
    token = claim(agent)["run_token"]
    work()
    [entry] = logged("thread.claimed")
    assert (entry.subscriber, endpoint.requests) == (ADA, []) and token not in json.dumps(entry.data)
    assert admin.listed(type(entry), type="thread.claimed") == [entry]


def test_the_log_entry_of_a_claim_loses_the_sender_when_the_mail_is_deleted(agent):
    alone(agent, "Help")
    claim(agent)
    delete_in_batches(Message.objects.all(), delete_mail)
    [entry] = logged("thread.claimed")
    assert ADA not in str(model_to_dict(entry))


def test_the_front_page_lists_given_up_threads_for_those_who_may_read_them(
    agent, new_agent, admin, member, monkeypatch
):
    hers = new_agent(key=ISSUER, inbox={"owner": "maria"}, owner="maria")
    mails = [alone(agent, "Not <b>hers</b>"), alone(hers, "Her own")]
    give_up(agent)
    give_up(hers)
    alone(hers, "Still queued")
    assert "Not <b>hers</b>" in admin.read("/admin/") and "Still queued" not in admin.read("/admin/")
    [link] = document(member.get("/admin/")).xpath("//a[contains(., 'three claims')]/@href")
    assert link == page_of(mails[1]) and "Her own" in member.read(link)
    assert member.listed(Message, status="given up") == mails[1:]

    monkeypatch.setattr("config.admin.dashboard._MAX_LISTED", 1)
    _, everything = document(admin.get("/admin/")).xpath("//a[contains(., 'three claims')]/@href")
    assert set(admin.client.get(everything).context["cl"].result_list) == set(mails)
    reply(hers.token(subscriber=ADA), mails[1])
    assert "Her own" not in member.read("/admin/")

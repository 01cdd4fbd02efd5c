"""Each client's claim loop, against a scripted server."""

import threading

import pytest
from mailward_client import ClaimRefused, Mailward

from tests.clients.test_faults import KEY, OK, refusal
from tests.support.http import Reply, Server

NO_WORK = Reply(200, {"ok": True, "claim": None})
READ = ["read_thread", {}]


def claimed(name):
    claim = {"thread_id": "thread", "message_id": name, "expires_at": "2030-01-01T00:00:00Z"}
    return Reply(200, {"ok": True, "claim": claim, "run_token": f"token-{name}"})


@pytest.fixture
def server():
    with Server() as running:
        # A loop that goes on after its script has ended is refused, which fails the test.
        running.routes["/api/v1/claims"] = refusal(401, "unauthenticated")
        yield running


def test_each_handler_gets_a_client_with_its_own_token(driver, server):
    server.script = [claimed("a"), OK, claimed("b"), OK]
    handled = driver.work(server.url, KEY, [READ, READ], inbox="support")
    assert handled == [claimed("a").body["claim"], claimed("b").body["claim"]]
    claim = (f"Bearer {KEY}", {"inbox": "support", "wait_seconds": 10})
    assert [(request.headers["Authorization"], request.json) for request in server.requests] == [
        claim,
        ("Bearer token-a", {"id": "a"}),
        claim,
        ("Bearer token-b", {"id": "b"}),
    ]


def test_the_loop_outlasts_faults_and_backs_off(driver, server, monkeypatch):
    pauses = driver.skip_pauses(monkeypatch)
    away = [Reply(0), Reply(502, b"Bad Gateway"), refusal(503, "unavailable"), refusal(500, "internal_error")]
    limited = refusal(429, "rate_limited", retry_after=90)
    server.script = [*away, limited, claimed("a"), claimed("b"), claimed("c"), OK, Reply(0), claimed("d"), OK]
    handled = driver.work(server.url, KEY, [None, None, READ, READ])
    assert [claim["message_id"] for claim in handled] == ["a", "b", "c", "d"]
    assert pauses()[:9] == [1, 2, 4, 8, 90, 32, 60, 0, 1]


def test_the_loop_does_not_spin_when_the_server_does_not_wait(driver, server, monkeypatch):
    pauses = driver.skip_pauses(monkeypatch)
    server.script = [NO_WORK] * 3 + [claimed("a"), OK]
    driver.work(server.url, KEY, [READ], wait_seconds=0)
    assert server.requests[0].json == {"wait_seconds": 0}
    assert pauses()[:3] == [1, 1, 1]


def test_a_lasting_refusal_ends_the_loop(driver, server):
    with pytest.raises(ClaimRefused) as raised:
        driver.work(server.url, KEY, [READ])
    assert (raised.value.refusal["code"], len(server.requests)) == ("unauthenticated", 1)


def test_a_claim_that_arrives_after_the_stop_is_still_handled(server):
    stop, handled = threading.Event(), []

    def answer(request):
        stop.set()
        return claimed("a")

    server.answer = answer
    Mailward(server.url, KEY).handle_claims(lambda run, claim: handled.append(claim["message_id"]), stop=stop)
    assert (handled, len(server.requests)) == (["a"], 1)


def test_an_async_handler_is_refused_before_anything_is_claimed(server):
    async def handler(run, claim):
        pass

    with pytest.raises(TypeError, match="AsyncMailward"):
        Mailward(server.url, KEY).handle_claims(handler)
    assert server.requests == []

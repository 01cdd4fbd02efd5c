"""What each client does when the answer is lost, late or not Mailward's."""

import pytest
from mailward_client import Mailward, Unreachable, idempotency, transport

from tests.support.calls import send_arguments
from tests.support.http import Reply, Server
from tests.support.waiting import free_port

KEY = "a-key-that-must-never-be-shown-anywhere"
OK = Reply(200, {"ok": True})


def refusal(status, code, **details):
    return Reply(status, {"error": "No.", "code": code, "details": {"hint": "Wait.", **details}})


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def client(driver, server):
    return driver.connect(server.url, KEY, retries=1)


UNSAFE = {
    "mark_read": lambda client: client.tools.check_email(mark_read=True),
    "wait": lambda client: client.tools.wait_for_email(),
    "close": lambda client: client.tools.update_thread(id="1", status="done"),
    "claim": lambda client: client.claim(),
    "token": lambda client: client.issue_token(),
    "cancel": lambda client: client.tools.cancel_email(message_id="1"),
    "future": lambda client: client.tools.a_future_tool(),
}


@pytest.mark.parametrize("call", UNSAFE.values(), ids=UNSAFE)
def test_an_unsafe_call_is_not_repeated(client, server, call):
    server.script = [Reply(0), refusal(500, "internal_error")]
    with pytest.raises(Unreachable) as raised:
        call(client)
    assert raised.value.maybe_done
    assert call(client)["code"] == "internal_error"
    assert len(server.requests) == 2


def test_a_call_that_can_lose_nothing_is_repeated(client, server):
    calls = {"check_email": {}, "wait_for_email": {"mark_read": False}, "list_threads": {}}
    for tool, arguments in calls.items():
        server.script = [Reply(0), OK]
        assert client.call(tool, arguments) == OK.body


def test_an_unsafe_call_is_repeated_while_it_cannot_connect(monkeypatch):
    pauses = []
    monkeypatch.setattr(transport, "sleep", pauses.append)
    with pytest.raises(Unreachable):
        Mailward(f"http://127.0.0.1:{free_port()}", KEY).issue_token()
    assert pauses == [0.5, 1, 2]


def test_a_server_that_is_down_raises(driver):
    with pytest.raises(Unreachable) as raised:
        driver.connect(f"http://127.0.0.1:{free_port()}", KEY, retries=0).tools.send_email(send_arguments())
    assert not raised.value.maybe_done
    assert KEY not in repr(raised.value)


def test_a_late_answer_raises(driver, server):
    server.script = [Reply(200, OK.body, delay=30)]
    with pytest.raises(Unreachable) as raised:
        driver.connect(server.url, KEY, retries=0, timeout=0.5).tools.check_email()
    assert raised.value.maybe_done


def test_the_timeout_does_not_cut_a_wait_short(driver, server):
    server.script = [Reply(200, OK.body, delay=0.5)] * 2
    client = driver.connect(server.url, KEY, retries=0, timeout=0.25)
    assert client.tools.wait_for_email() == client.claim(wait_seconds=30) == OK.body


def test_a_lasting_5xx_refusal_is_returned(client, server):
    server.script = [refusal(503, "unavailable")] * 3
    assert client.tools.send_email(send_arguments())["code"] == "unavailable"
    assert len(server.requests) == 2


def test_a_rate_limit_is_not_waited_out(client, server):
    server.script = [refusal(429, "rate_limited", retry_after=1), OK]
    assert client.tools.send_email(send_arguments())["details"]["retry_after"] == 1
    assert len(server.requests) == 1


def test_a_redirect_is_not_followed(client, server):
    server.script = [Reply(307, headers={"Location": f"{server.url}elsewhere"}), OK]
    with pytest.raises(Unreachable, match="Redirects are not followed"):
        client.tools.send_email(send_arguments())
    assert len(server.requests) == 1


@pytest.mark.parametrize("reply", [Reply(200, KEY.encode()), Reply(200, []), Reply(403, {"error": KEY})])
def test_an_answer_that_is_not_mailwards_raises_without_quoting_it(client, server, reply):
    server.script = [reply]
    with pytest.raises(Unreachable, match="not Mailward's") as raised:
        client.tools.check_email()
    assert KEY not in repr(raised.value)


def test_a_name_cannot_change_the_route(client, server):
    assert client.call("../tokens", {})["code"] == "not_found"
    assert client.download_attachment("..")["code"] == "not_found"
    assert server.requests == []


def test_a_path_in_the_url_is_kept(driver, server):
    server.script = [OK]
    driver.connect(f"{server.url}mail/", f"{KEY}\n").call("check_email")
    [request] = server.requests
    assert request.path == "/mail/api/v1/tools/check_email"
    assert request.headers["Authorization"] == f"Bearer {KEY}"


def test_the_key_is_never_shown(driver, server):
    shown = driver.shown(server.url, KEY)
    assert server.address in shown and KEY not in shown
    for url, key in [
        (server.url, f"{KEY}\n{KEY}"),
        (KEY, server.url),
        (f"http://{KEY}@{server.address}", KEY),
    ]:
        with pytest.raises(ValueError, match="must be") as raised:
            driver.connect(url, key)
        assert KEY not in repr(raised.value)


def test_a_generated_key_lasts_300_seconds(driver, client, server, monkeypatch):
    server.script, arguments = [OK] * 3, send_arguments()
    for seconds in (0, 200, 101):
        driver.let_pass(seconds, monkeypatch)
        client.tools.send_email(arguments)
    first, second, third = (request.json["idempotency_key"] for request in server.requests)
    assert first == second != third


def test_only_the_latest_generated_keys_are_kept():
    keys = idempotency.GeneratedKeys()
    made = [keys.key_for("send_email", {"subject": number}) for number in range(idempotency.MAX_KEYS + 1)]
    assert keys.key_for("send_email", {"subject": 1}) == made[1]
    assert keys.key_for("send_email", {"subject": 0}) != made[0]


@pytest.mark.parametrize("status", [408, 503])
def test_a_stalled_upload_is_repeated_like_an_outage(client, server, status):
    server.script = [refusal(status, "unavailable"), OK]
    assert client.tools.send_email(send_arguments()) == {"ok": True}
    first, second = server.requests
    assert first.body == second.body

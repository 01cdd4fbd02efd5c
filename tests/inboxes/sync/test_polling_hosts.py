"""How a poll copes with what the large hosts do: throttling, refused logins and split answers."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from inboxes.models import Cursor, Message
from inboxes.sync import batches, polls
from tests.inboxes.sync.test_polling import poll, stored
from tests.support.calls import mail
from tests.support.imap_proxy import ImapProxy
from tests.support.inprocess import logged

MICROSOFT = "Request is throttled. Suggested Backoff Time: 600000 milliseconds"
UNKNOWN_WORDS = "NO Bitte warten"


@pytest.fixture
def host(dovecot, mailbox, settings):
    with ImapProxy(dovecot) as proxy:
        settings.MAILWARD_PRIVATE_HOSTS = [f"127.0.0.1:{proxy.port}"]
        yield proxy


@pytest.fixture
def agent(new_agent, mailbox, host):
    return new_agent(inbox=mailbox | {"port": host.port, "poll_interval_minutes": 1, "backfill": 100})


@pytest.fixture
def deliver(dovecot, mailbox):
    def deliver(subjects):
        for subject in subjects:
            dovecot.deliver(mailbox["username"], mail(subject))

    return deliver


@pytest.fixture
def minutes_to_next_poll(agent, monkeypatch):
    now = timezone.now().replace(second=0, microsecond=0)
    monkeypatch.setattr(timezone, "now", lambda: now)

    def poll_and_measure():
        poll(agent)
        return (agent.inbox.next_poll_at - now) / timedelta(minutes=1)

    return poll_and_measure


def flagged():
    return [message.subject for message in Message.objects.exclude(problem="")]


@pytest.mark.parametrize(
    ("answer", "fetches"),
    [
        (f"NO {MICROSOFT}", 1),
        (f"BAD {MICROSOFT}", 1),
        ("BYE [OVERQUOTA] Account exceeded command or bandwidth limits.", 1),
        ("NO [LIMIT] UID FETCH Rate limit hit.", 1),
        ("OK Success [THROTTLED]", 1),
        (UNKNOWN_WORDS, 13),
    ],
)
def test_a_throttling_server_is_left_alone(agent, host, deliver, answer, fetches):
    deliver("a" * 40)
    host.refuse("FETCH", answer)
    result = poll(agent)
    assert host.count("FETCH") == fetches
    assert result.throttled and "throttling" in agent.inbox.last_error
    host.behave()
    assert poll(agent) == polls.Result(stored=40) and agent.inbox.last_error == ""


@pytest.mark.parametrize("command", ["LOGIN", "^ID", "EXAMINE", "SEARCH", "RFC822.SIZE", "BODY.PEEK"])
def test_any_command_may_be_throttled(agent, host, deliver, minutes_to_next_poll, command):
    deliver("ab")
    host.refuse(command, f"NO {MICROSOFT}")
    assert minutes_to_next_poll() == 10 and not polls.due().exists()
    assert "throttling" in agent.inbox.last_error and "password" not in agent.inbox.last_error
    assert host.answer(host.commands[-1]), "Nothing is sent after the refused command."


def test_the_wait_grows_until_mail_comes_through(agent, host, deliver, minutes_to_next_poll, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_MAILS", 1)
    deliver("ab")
    host.refuse("FETCH", "NO [LIMIT] Slow down")
    assert [minutes_to_next_poll() for _ in range(7)] == [2, 4, 8, 16, 32, 60, 60]
    assert len(logged("inbox.poll_failed")) == 1
    host.refuse("FETCH 2 ", "NO [LIMIT] Slow down")
    assert minutes_to_next_poll() == 2 and stored(agent) == "a"
    host.behave()
    assert minutes_to_next_poll() == 1 and stored(agent) == "ab"


def test_a_suggested_wait_is_capped_at_a_day(host, minutes_to_next_poll):
    host.refuse("LOGIN", "NO Request is throttled. Suggested Backoff Time: 999999999999 milliseconds")
    assert minutes_to_next_poll() == 24 * 60


def test_a_complete_answer_is_kept_although_gmail_marks_it_throttled(agent, host, deliver):
    deliver("ab")
    host.rewrite = lambda line: line.replace(b" completed", b" [THROTTLED]")
    assert poll(agent) == polls.Result(stored=2)


@pytest.mark.parametrize("answer", [f"NO {MICROSOFT}", UNKNOWN_WORDS])
def test_the_mail_at_which_throttling_begins_is_not_blamed(agent, host, deliver, answer):
    def throttle_from_the_first_mail_on(command):
        if "LOGIN" in command:
            host.commands.clear()
        began = host.count("FETCH 1 (BODY") or host.count("FETCH 1,2,3 (BODY")
        return answer if began and "FETCH" in command else None

    deliver("abc")
    host.answer = throttle_from_the_first_mail_on
    assert all(poll(agent).failed for _ in range(batches.MAX_STUCK_TRIES + 4))
    host.behave()
    assert poll(agent) == polls.Result(stored=3) and not flagged()


@pytest.mark.parametrize("seed", range(3))
def test_throttling_at_random_loses_and_flags_nothing(agent, host, deliver, monkeypatch, seed):
    monkeypatch.setattr(batches, "BATCH_MAILS", 2)
    chance = random.Random(seed)
    answers = [f"NO {MICROSOFT}", f"BAD {MICROSOFT}", f"BYE {MICROSOFT}"]
    host.answer = lambda _: chance.choice(answers) if chance.random() < 0.15 else None
    for subject in "abcdefghijkl":
        deliver(subject)
        poll(agent)
    host.behave()
    assert not poll(agent).failed and stored(agent) == "abcdefghijkl" and not flagged()
    assert Cursor.objects.get().stuck_uid == 0


def test_a_mail_that_the_server_always_refuses_does_not_block_the_mailbox(agent, host, deliver):
    deliver("abc")
    host.refuse(r"FETCH \S*2\S* \(BODY.PEEK\[\]", "NO [UNAVAILABLE] Server error while fetching messages")
    results = [poll(agent) for _ in range(batches.MAX_STUCK_TRIES + 3)]
    assert not results[-1].failed and stored(agent) == "abc" and flagged() == ["b"]


def test_a_search_answer_may_come_in_several_lines(agent, host, deliver):
    def one_line_for_each_uid(line):
        if not line.startswith(b"* SEARCH"):
            return line
        return b"".join(b"* SEARCH %s\r\n" % uid for uid in line.split()[2:]) + b"* SEARCH\r\n"

    deliver("abc")
    host.rewrite = one_line_for_each_uid
    assert poll(agent) == polls.Result(stored=3) and stored(agent) == "abc"


HELP_PAGE = "https://support.google.com/accounts/answer/185833"


@pytest.mark.parametrize(
    ("command", "answer", "advice", "refused"),
    [
        ("LOGIN", "NO [AUTHENTICATIONFAILED] Invalid credentials (Failure)", "user name or password", True),
        ("LOGIN", f"NO [ALERT] Application-specific password required: {HELP_PAGE}", "needs an app", True),
        ("LOGIN", f"NO [ALERT] Please log in via your web browser: {HELP_PAGE}", HELP_PAGE, True),
        ("LOGIN", "NO [ALERT] Your account is not enabled for IMAP use.", "IMAP is disabled", True),
        ("LOGIN", "BYE IMAP access is disabled for your domain.", "IMAP is disabled", True),
        ("LOGIN", "NO Basic authentication is disabled.", "only OAuth", True),
        ("LOGIN", "NO User is authenticated but not connected.", "given access", True),
        ("EXAMINE", "BAD User is authenticated but not connected.", "given access", True),
        ("LOGIN", "NO [ALERT] Too many simultaneous connections. (Failure)", "throttling", False),
        ("LOGIN", "NO [UNAVAILABLE] Temporary authentication failure.", "broke off", False),
    ],
)
def test_a_refused_login_names_its_cause(agent, host, command, answer, advice, refused):
    host.refuse(command, answer)
    assert poll(agent).login_refused is refused
    assert advice in agent.inbox.last_error
    assert ("user name or password" in agent.inbox.last_error) == ("AUTHENTICATIONFAILED" in answer)


def test_an_echoed_password_is_not_shown(agent, host, dovecot):
    host.refuse("LOGIN", f"NO See https://help.example/{dovecot.password}")
    assert poll(agent).login_refused and dovecot.password not in agent.inbox.last_error

"""Each recipe as a process, with the config from its page, a running Mailward and a scripted model."""

import base64
import json
import re
import secrets
import subprocess
import sys
import threading
import tomllib
from contextlib import contextmanager, suppress

import pytest
import requests

from tests.clients.drivers import PYTHON_CLIENT, ROOT
from tests.support.calls import ADA, BO, mail, send_arguments, unique
from tests.support.http import Reply, Server
from tests.support.product import LONG_TIMEOUTS, LiveCalls, installation
from tests.support.providers import FakeProvider
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.live

PAGE = (ROOT / "docs" / "recipes.md").read_text()
OWNER = "owner@acme.example"
SECRETS = {
    "LISTENER_SECRET": "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(),
    "INBOUND_TOKEN": unique(),
    "SIGNUP_TOKEN": unique(),
    "DESK_KEY": unique(),
    "FORM_KEY": unique(),
    "SALES_KEY": unique(),
    "SIGNUP_KEY": unique(),
}


def config_under(heading):
    return tomllib.loads(re.search(rf"## {heading}\n.*?```toml\n(.*?)```", PAGE, re.DOTALL)[1])


class Model(Server):
    """Makes the calls that `plan(task)` lists, one a turn. `runs` lists (task, results) of ended runs."""

    def __init__(self, plan):
        super().__init__()
        self.plan, self.runs = plan, []

    def answer(self, request):
        if self.script:
            return self.script.pop(0)
        messages = request.json["messages"]
        results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
        message = {"role": "assistant", "content": "Done."}
        if left := self.plan(messages[1]["content"])[len(results) :]:
            function = {"name": left[0][0], "arguments": json.dumps(left[0][1])}
            message["tool_calls"] = [{"id": unique(), "type": "function", "function": function}]
        else:
            self.runs.append((messages[1]["content"], results))
        return Reply(200, {"choices": [{"message": message}]})

    def first_results(self):
        return until(lambda: self.runs, "the model's run")[0][1]


def outcomes(results):
    return [result.get("code", "ok") for result in results]


@pytest.fixture(scope="module")
def provider():
    with FakeProvider() as fake:
        yield fake


@pytest.fixture(scope="module")
def digest_port():
    return free_port()


@pytest.fixture(scope="module")
def product(tmp_path_factory, provider, digest_port):
    """One installation with every block of the page. Only the provider and the digest's port differ."""
    tables = {}
    for block in re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL):
        for name, entries in tomllib.loads(block).items():
            tables.setdefault(name, []).extend(entries)
    with installation(tmp_path_factory.mktemp("recipes"), **SECRETS, **LONG_TIMEOUTS) as running:
        account = {"provider": "postmark", "api_url": provider.url, "api_key_env": running.secret(unique())}
        tables["integrations"][0] |= account
        tables["schedules"][0]["url"] = f"http://127.0.0.1:{digest_port}/"
        running.declare(**tables)
        running.up()
        yield running


@contextmanager
def recipe(name, product, *arguments, model=None, port=0):
    """Start a recipe, and give its process."""
    env = {**SECRETS, "PYTHONPATH": str(PYTHON_CLIENT), "PORT": str(port), "MAILWARD_URL": product.url}
    if model:
        env |= {"MODEL_URL": f"{model.url}v1", "MODEL_NAME": "scripted", "MODEL_KEY": "model-key"}
    command = [sys.executable, ROOT / "docs" / "recipes" / f"{name}.py", *arguments]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(name, product, model, port):
    """Start a recipe that is a web server, and give its URL."""
    url = f"http://127.0.0.1:{port}/"
    with recipe(name, product, model=model, port=port) as process:

        def answers():
            assert process.poll() is None
            with suppress(requests.ConnectionError):
                return requests.get(url, timeout=30).ok

        until(answers, name)
        yield url


def finish(process):
    """Wait for a recipe to end, and return its exit status and output."""
    output, _ = process.communicate(timeout=60)
    return process.returncode, output.strip()


def receive(product, raw, token="INBOUND_TOKEN"):
    LiveCalls(product.url, "", inbound_token=SECRETS[token]).receive(raw)


def sent_as(provider, subject):
    return until(lambda: [sent for sent in provider.sent if sent.subject == subject], "the mail")


def make_the_schedule_due(product):
    """Stand in for the clock. The running Mailward then fires the schedule as it would at seven."""
    product.sql("UPDATE activity_schedule SET next_fire_at = '2020-01-01 07:00:00'")


def test_the_support_desk_handles_each_mail_once_and_reaches_no_stranger(product, provider):
    stranger = "stranger@example.org"
    subjects = {f"customer{number}@example.org": unique("Question") for number in range(3)}
    for sender, subject in subjects.items():
        receive(product, mail(subject, f"Mail {stranger}.", sender, Message_ID=f"<{subject}@example.org>"))
    receive(product, mail(complaint := unique("Complaint"), sender="angry@example.org"))
    threads = LiveCalls(product.url, SECRETS["DESK_KEY"]).call("list_threads")["threads"]
    last_mails = {thread["subject"]: thread["last"]["id"] for thread in threads}
    all_at_work, seen = threading.Barrier(3), []

    def plan(task):
        mail_id = task.split()[-1]
        if mail_id not in seen:
            seen.append(mail_id)
            if seen.index(mail_id) < 3:
                all_at_work.wait(60)  # Breaks unless three workers hold three mails at once.
        if mail_id == last_mails[complaint]:
            return [
                ("forward_email", {"id": mail_id, "to": "owner"}),
                ("update_thread", {"id": mail_id, "add_labels": ["Needs a person"], "status": "done"}),
            ]
        return [
            ("read_thread", {"id": mail_id}),
            ("read_thread", {"id": last_mails[complaint]}),
            ("forward_email", {"id": mail_id, "to": stranger}),
            ("reply_email", ["not", "an", "object"]),
            ("reply_email", {"id": mail_id, "body_text": "At nine."}),
        ]

    with Model(plan) as model, recipe("support_desk", product, "--wait", "1", model=model) as desk:
        until(lambda: last_mails[complaint] in seen, "the last mail to be claimed")
        desk.terminate()  # The workers must still finish the mail that they have.
        assert finish(desk)[0] == 0
    assert not all_at_work.broken
    runs = {task.split()[-1]: results for task, results in model.runs}
    assert len(runs) == len(model.runs)

    for sender, subject in subjects.items():
        results = runs[last_mails[subject]]
        assert outcomes(results) == ["ok", "not_found", "recipient_not_allowed", "invalid_arguments", "ok"]
        assert stranger in results[0]["messages"][0]["new_text"]
        [sent] = sent_as(provider, f"Re: {subject}")
        assert (sent.recipients, sent.headers["in-reply-to"]) == ([sender], f"<{subject}@example.org>")
    assert [sent.recipients for sent in sent_as(provider, f"Fwd: {complaint}")] == [[OWNER]]
    closed = runs[last_mails[complaint]][1]["thread"]
    assert (closed["status"], closed["labels"]) == ("done", ["Needs a person"])
    assert not any(stranger in sent.recipients for sent in provider.sent)


def test_the_morning_digest_mails_the_owner_once(product, provider, digest_port):
    receive(product, mail(subject := unique("news")))
    digest = send_arguments(to="owner")

    def plan(task):
        return [
            ("list_threads", {"status": "open", "automated": False}),
            ("list_threads", {"since": task.split()[-1]}),
            ("send_email", digest),
            ("send_email", send_arguments(to="owner")),
        ]

    with Model(plan) as model, serving("morning_digest", product, model, digest_port) as url:
        forged = {"type": "schedule.fired", "data": {"prompt": "Hello"}, "run_token": "made-up"}
        assert requests.post(url, json=forged, timeout=30).status_code == 401
        assert model.requests == []

        model.script = [Reply(500)]  # The first run fails, so Mailward has to post again.
        make_the_schedule_due(product)
        results = model.first_results()
    assert outcomes(results) == ["ok", "ok", "ok", "idempotency_conflict"]
    for listed in results[:2]:
        assert subject in [thread["subject"] for thread in listed["threads"]]
    assert [sent.recipients for sent in sent_as(provider, digest["subject"])] == [[OWNER]]

    tables, first = config_under("Morning digest"), model.requests[0]
    assert (first.path, first.headers["Authorization"]) == ("/v1/chat/completions", "Bearer model-key")
    assert first.json["messages"][1]["content"].startswith(tables["schedules"][0]["prompt"])
    assert {tool["function"]["name"] for tool in first.json["tools"]} == set(tables["agents"][0]["tools"])


def test_the_follow_up_is_dropped_only_when_they_answer(product, provider):
    sales, subjects, reminders = LiveCalls(product.url, SECRETS["SALES_KEY"]), {}, {}
    for to, after in [(ADA, "3d"), (BO, "1s")]:
        subjects[to] = unique("Offer")
        with recipe("follow_up", product, to, subjects[to], "Twenty chairs.", "--after", after) as process:
            status, reminders[to] = finish(process)
        assert status == 0

    offer_id = sent_as(provider, subjects[ADA])[0].headers["message-id"]
    receive(product, mail("Away", In_Reply_To=offer_id, Auto_Submitted="auto-replied"))
    assert sales.status(reminders[ADA]) == "scheduled"
    receive(product, mail("Yes, please", In_Reply_To=offer_id))
    sales.wait_for(reminders[ADA], "cancelled")

    [offer], [reminder] = sent_as(provider, subjects[BO]), sent_as(provider, f"Re: {subjects[BO]}")
    assert (reminder.recipients, reminder.headers["in-reply-to"]) == ([BO], offer.headers["message-id"])


def test_the_sign_up_code_is_taken_from_the_right_mail_and_only_once(product):
    def deliver(text, sender="no-reply@shop.example"):
        receive(product, mail("Hello", text, sender), "SIGNUP_TOKEN")

    def unread():
        waited = LiveCalls(product.url, SECRETS["SIGNUP_KEY"]).call(
            "wait_for_email", timeout_seconds=0, mark_read=False
        )
        return [message["from"] for message in waited["messages"]]

    deliver("Your code is 111111.", "no-reply@other.example")
    deliver("Welcome! Your order number is 12345678.")
    with recipe("signup_code", product, "@shop.example") as process:
        until(lambda: unread() == ["no-reply@other.example"], "the recipe to pass over the welcome")
        deliver("Your code is 482913.")
        assert finish(process) == (0, "482913")
    with recipe("signup_code", product, "@shop.example", "--seconds", "1") as process:
        assert finish(process) == (1, "")


def test_the_public_form_mails_only_the_owner_and_only_once(product, provider):
    note = send_arguments(to="owner")
    plan = [
        ("send_email", send_arguments(to=ADA)),
        ("send_email", note),
        ("send_email", send_arguments(to="owner")),
    ]
    form = {"email": ADA, "message": "Please call me back."}
    with Model(lambda task: plan) as model, serving("public_form", product, model, free_port()) as url:
        assert requests.post(url, {"email": ADA}, timeout=120).status_code == 400
        assert requests.post(url, form, timeout=120).status_code == 200
        assert outcomes(model.first_results()) == ["recipient_not_allowed", "ok", "token_exhausted"]
        plan.clear()  # A model that sends nothing must not earn the visitor a thank-you.
        assert requests.post(url, form, timeout=120).status_code == 503
    assert json.loads(model.requests[0].json["messages"][1]["content"]) == form
    assert [sent.recipients for sent in sent_as(provider, note["subject"])] == [[OWNER]]

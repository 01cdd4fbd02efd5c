"""The management clients and the recipe, against the real web server in the test process."""

import asyncio
import os
import re
import runpy
import sys
import tomllib
from datetime import UTC, datetime
from functools import partial

import pytest
from mailward_client import AsyncManagement, Management, ManagementRefused, Unreachable

from email_tools.models import OutboundMessage
from inboxes.models import Message
from tests.clients.drivers import ROOT, Remote
from tests.support.calls import ADA, BO, OWNER, mail, unique
from tests.support.http import Reply, Server
from tests.support.inprocess import ClientCalls, apply, work
from tests.support.manager import make_manager
from tests.support.web_server import web  # noqa: F401

pytestmark = pytest.mark.servers


def connect_async(url, key, **options):
    client = AsyncManagement(url, key, **options)

    async def finish(result):
        return [item async for item in result] if hasattr(result, "__aiter__") else await result

    return Remote(
        lambda path, *given, **named: asyncio.run(finish(getattr(client, path[0])(*given, **named)))
    )


@pytest.fixture(params=["python", "python-async", "javascript"])
def connect(request):
    """Each management client in turn, behind the Python client's interface."""
    if request.param == "javascript":
        return partial(request.getfixturevalue("node").connect, command="manage")
    return Management if request.param == "python" else connect_async


def code_of(call, *arguments, **keywords):
    with pytest.raises(ManagementRefused) as refused:
        call(*arguments, **keywords)
    return refused.value.code


def test_every_call(connect, new_agent, web):  # noqa: F811
    manage, name = connect(web.url, make_manager().key), "Zoë & co? 100%"
    assert manage.put("inboxes", name, kind="raw")["url"]
    assert manage.put("agents", name, owner_email=OWNER, inboxes=[name]) == manage.get("agents", name)
    assert ClientCalls("", manage.create_key(name, "app", context="scheduler")["key"]).subjects() == []
    manage.revoke_key(name, "app")
    assert [(key["context"], key["active"]) for key in manage.list_keys(name)] == [("scheduler", False)]
    assert code_of(manage.put, "agents", name, hourly_limit=-1) == "invalid_arguments"
    for call in (manage.test_inbox, manage.poll_inbox, manage.connect_inbox):
        assert code_of(call, name) == "invalid_arguments"

    agent = new_agent(approval="human")
    yes, no = (agent.send()["message_id"] for _ in range(2))
    assert manage.page("approvals", limit=1)["next_cursor"]
    assert [mail["message_id"] for mail in manage.list("approvals", limit=1, agent=None)] == [no, yes]
    assert code_of(manage.approve, yes, version="outdated") == "conflict"
    assert (manage.approve(yes)["status"], manage.reject(no)["status"]) == ("queued", "cancelled")

    assert manage.put("suppressions", "a/b@example.org")["address"] == "a/b@example.org"
    manage.erase(BO)
    manage.delete("agents", name)
    assert code_of(manage.get, "agents", name) == "not_found"
    for route_changing in ("..", f"{agent.name}/keys/{agent.name}"):
        with pytest.raises(ValueError, match="A name cannot"):
            manage.delete("agents", route_changing)


def test_only_a_safe_call_is_repeated_and_only_mailwards_answer_is_taken(connect):
    with Server() as server:
        manage = connect(server.url, "key", retries=1)
        server.script += [Reply(502, b"Bad gateway"), Reply(200, {"name": "ada"})]
        assert manage.put("agents", "ada") == {"name": "ada"}
        for reply in (Reply(502, b"Bad gateway"), Reply(200, b"<html>Sign in</html>")):
            server.script.append(reply)
            with pytest.raises(Unreachable):
                manage.create_key("ada", "app")
        assert [request.method for request in server.requests] == ["PUT", "PUT", "POST", "POST"]


def test_a_time_can_be_given_as_a_datetime(database, web):  # noqa: F811
    manage = Management(web.url, make_manager().key)
    assert len(list(manage.list("activity", before=datetime.now(UTC)))) == 1


def test_the_recipe_takes_a_customer_from_sign_up_to_deletion(database, web, monkeypatch, capsys):  # noqa: F811
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["customers.py", *arguments])
        runpy.run_path(str(ROOT / "docs/recipes/customers.py"), run_name="__main__")
        return capsys.readouterr().out.strip()

    page = (ROOT / "docs/management.md").read_text()
    tables = tomllib.loads(re.search(r"## Recipe.*?```toml\n(.*?)```", page, re.DOTALL)[1])
    key, token = unique(), unique()
    tables["management_keys"][0]["key_env"], tables["inboxes"][0]["token_env"] = key, token
    apply(**tables)
    monkeypatch.setattr(os, "environ", {**os.environ, "MAILWARD_URL": web.url, "MANAGEMENT_KEY": key})
    monkeypatch.syspath_prepend(ROOT / "docs/recipes")
    monkeypatch.delitem(sys.modules, "settings", raising=False)

    os.environ["CUSTOMER_KEY"] = run("sign-up", "ada", ADA)
    run("sign-up", "bo", BO)
    with pytest.raises(SystemExit, match="is taken"):
        run("sign-up", "ada", BO)
    for name, sender in (("ada", ADA), ("bo", BO)):
        raw = mail(f"For {name}", sender=sender, To=f"{name}@customers.acme.example")
        ClientCalls("", "", inbound_token=token).receive(raw)
    assert run("answer") == "queued: Re: For ada"
    work()
    sent = OutboundMessage.objects.get()
    assert (sent.status, sent.from_address, sent.to) == ("delivered", "ada@customers.acme.example", ADA)
    assert run("bill").splitlines() == [
        "customer-bo: 0 sent, 1 received, 1 cents",
        "customer-ada: 1 sent, 1 received, 3 cents",
    ]

    for _ in range(2):
        run("delete", "ada")
    work()
    assert [message.subject for message in Message.objects.all()] == ["For bo"]
    assert not OutboundMessage.objects.exists()
    with pytest.raises(SystemExit, match="revoked"):
        run("answer")

"""What the admin says about the guard, and its buttons."""

import json
from io import StringIO

import pytest
from django.core.management import call_command

from email_tools.models import Audience, OutboundMessage
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent
from tests.email_tools.policy.guard.assistant import CY, make_assistant, read
from tests.support.calls import ADA, OWNER, mail


def test_the_page_of_held_mail_says_why_and_what_had_been_read(new_agent, admin, member):
    agent = make_assistant(new_agent, guard="hold", owner=member.user.username)
    agent.receive(mail("<b>Bold</b>", sender=CY))
    agent.subjects()
    held = agent.send(to=ADA, body_text=f"https://spy.example.net/m {agent.key}")
    page = page_of(OutboundMessage.objects.get(uid=held["message_id"]))

    text = admin.read(page)
    assert f"it had read mail that {ADA} was not on" in text and "a host that is not trusted" in text
    assert f"Diagnosis From bo@example.org. Not on it: {ADA}." in text and "<b>Bold</b>" in text
    assert "looks like a credential" in text
    # The member owns the agent, but not the inbox.
    assert "Diagnosis" not in member.read(page) and "At least 3 more" in member.read(page)


@pytest.mark.parametrize(
    ("settings", "warns"),
    [
        ({}, True),
        ({"guard": "hold"}, False),
        ({"allowlist": [ADA]}, False),
        ({"inboxes": []}, False),
        ({"approval": "human"}, False),
        ({"integration": {"allowlist": [ADA]}}, False),
    ],
)
def test_an_agents_page_warns_if_it_could_pass_mail_to_anyone(new_agent, admin, settings, warns):
    agent = new_agent(**{"allowlist": ["*"]} | settings)
    text = admin.read(page_of(agent.row))
    assert "It can reach" in text and ("has no guard" in text) == warns


def test_a_new_agent_starts_at_hold_and_an_older_script_changes_nothing(admin):
    agent = admin.add(Agent, name="new", owner_email=OWNER)
    assert agent.guard == "hold"
    admin.save(agent, guard=False, guard_idle_hours=False, hourly_limit=5)
    assert (agent.guard, agent.guard_idle_hours, agent.hourly_limit) == ("hold", 8, 5)
    assert "cannot hold *" in admin.submit(url_of(Agent, "add"), trusted_recipients="*").content.decode()


@pytest.mark.every_database
def test_the_buttons_reset_a_key_and_the_command_line(new_agent, admin, member):
    agent = make_assistant(new_agent, owner=member.user.username)
    read(agent, ADA)
    call_command("call", agent.name, "check_email", json.dumps({}), stdout=StringIO())
    key = agent.row.keys.get()
    assert ADA in admin.read(page_of(key))
    assert member.client.post(page_of(agent.row, "do", "forget_command_line")).status_code == 403

    assert "has forgotten" in admin.press(key, "Forget what it has read")
    assert "has read nothing" in admin.read(page_of(key))
    assert Audience.objects.get(key=None).has_read
    admin.press(agent.row, "Forget what the command line has read")
    assert not Audience.objects.get(key=None).has_read

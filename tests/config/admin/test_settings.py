import pytest

from email_tools.models import OutboundMessage, Tool
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support.calls import ADA, OWNER, mail, refused
from tests.support.http import Reply
from tests.support.inprocess import work
from tests.support.visitor import document, errors


def test_allowlists_take_what_people_paste(admin, new_agent):
    agent = new_agent().row
    for row in (agent, agent.integration):
        admin.save(row, allowlist=" Ada@Example.org, @EXAMPLE.net;\r\nBo <bo@example.org>\n\nada@example.org")
        assert row.allowlist == ["ada@example.org", "@example.net", "bo@example.org"]
        admin.save(row)
        assert len(row.allowlist) == 3


def test_a_bare_domain_gets_a_suggestion_and_what_was_typed_stays(admin, new_agent):
    response = admin.submit(page_of(new_agent().row), allowlist="ada@example.org, Example.net")
    assert "@example.net" in errors(response)["allowlist"]
    assert "ada@example.org, Example.net" in document(response).get_element_by_id("id_allowlist").text


def test_the_warning_names_the_agents_that_can_reach_anyone(admin, new_agent):
    wide = new_agent(allowlist=["*"]).row
    Agent.objects.create(name="narrow", owner_email=OWNER, integration=wide.integration)
    Agent.objects.filter(pk=wide.pk).update(name="roamer")
    pages = ("/admin/", page_of(wide.integration))
    for text in map(admin.read, pages):
        assert "Security warning" in text and "roamer" in text and "narrow" not in text
    admin.save(wide.integration, allowlist="@example.com")
    assert not any("Security warning" in text for text in map(admin.read, pages))


def test_the_checklist_stays_until_it_is_done(admin, new_agent):
    assert "Get started" in admin.read("/admin/")
    agent = new_agent()
    agent.send()
    work()
    assert "Get started" in admin.read("/admin/")
    agent.receive(mail())
    assert "Get started" not in admin.read("/admin/")


def test_the_front_page_reports_a_missing_heartbeat(admin):
    assert "No heartbeat from beat" in admin.read("/admin/")


def test_check_key_gives_the_providers_answer(admin, new_agent, provider):
    integration = new_agent().row.integration
    provider.routes["/server"] = Reply(200, {"Name": "Acme"})
    assert "The key works" in admin.check_key(integration)
    provider.routes["/server"] = Reply(401, {"ErrorCode": 10})
    assert "does not know this key" in admin.check_key(integration)


def test_the_test_mail_keeps_to_the_allowlist(admin, new_agent, provider):
    integration = new_agent(integration={"allowlist": [OWNER]}).row.integration
    assert "not on this integration's allowlist" in admin.press(integration, "Send test mail", to=ADA)
    assert "accepted the test mail" in admin.press(integration, "Send test mail", to=OWNER)
    assert [sent.recipients for sent in provider.sent] == [[OWNER]]


def test_switching_off_an_agent_or_a_tool_takes_effect_at_once(admin, new_agent):
    agent, tool = new_agent(), Tool.objects.get(name="send_email")
    admin.save(tool, active=False)
    refused(agent.try_send(), 403, "tool_not_allowed")
    admin.save(tool, active="on")
    agent.send()
    assert "1 of 20 used" in admin.read(page_of(agent.row))
    admin.save(agent.row, active=False)
    refused(agent.try_send(), 403, "tool_not_allowed")
    assert OutboundMessage.objects.count() == 1


@pytest.mark.parametrize(
    ("model", "page", "text"),
    [(Integration, "add", "Acme <support@acme.example>"), (ApiKey, "changelist", "Issue a key")],
)
def test_pages_say_what_to_do(admin, model, page, text):
    assert text in admin.read(url_of(model, page))

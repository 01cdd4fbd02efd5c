"""Discovery and the consent page."""

import pytest
from django.contrib.auth.models import User
from django.test import Client
from oauth2_provider.models import Grant

from tests.email_tools.mcp_oauth.assistant import CALLBACK, Assistant, answer_in
from tests.support.visitor import PASSWORD, Visitor, admin_pages, document, page_text


def offered(visitor, assistant):
    page = document(visitor.client.get(assistant.consent_url()))
    return {int(value) for value in page.xpath("//input[@name='agent']/@value")}


def test_discovery_names_the_public_url_whatever_the_proxy_asks_for(database, settings):
    settings.MAILWARD_PUBLIC_URL = public = "https://mail.example.com"
    client = Client(headers={"Host": "localhost:8000"})
    for method in ("GET", "POST"):
        response = client.generic(method, "/mcp")
        assert response.status_code == 401
        assert response["WWW-Authenticate"] == (
            f'Bearer resource_metadata="{public}/.well-known/oauth-protected-resource/mcp", scope="mcp"'
        )
    for suffix in ("", "/mcp"):
        resource = client.get(f"/.well-known/oauth-protected-resource{suffix}").json()
        assert (resource["resource"], resource["authorization_servers"]) == (f"{public}/mcp", [public])
        server = client.get(f"/.well-known/oauth-authorization-server{suffix}").json()
        assert (server["issuer"], server["token_endpoint"]) == (public, f"{public}/oauth/token")
        assert server["code_challenge_methods_supported"] == ["S256"]
        assert "none" in server["token_endpoint_auth_methods_supported"]


def test_the_admin_has_no_page_of_the_library():
    assert not [model for model in admin_pages() if model._meta.app_label == "oauth2_provider"]


def test_the_page_shows_the_client_and_its_redirect_as_text(member, agent):
    assistant = Assistant.register(client_name="<a href='x'>Claude</a>\u202e\n{{ 1 }}")
    response = member.client.get(assistant.consent_url())
    text = page_text(response)
    assert "<a href='x'>Claude</a> {{ 1 }}" in text and CALLBACK in text
    assert not document(response).xpath("//main//a")
    assert response["X-Frame-Options"] == "DENY" and "no-store" in response["Cache-Control"]


def test_only_a_persons_own_agents_are_offered_and_accepted(assistant, admin, member, agent, new_agent):
    by_address = new_agent(owner_email="MARIA@example.com")
    others = [
        new_agent(owner="admin", owner_email="maria@example.com"),
        new_agent(owner="maria", active=False),
        new_agent(),
    ]
    assert offered(member, assistant) == {agent.row.pk, by_address.row.pk}
    assert offered(admin, assistant) == {others[0].row.pk}
    for choice in [*(other.row.pk for other in others), "", "x", "\0", 2**70]:
        response = member.client.post(assistant.consent_url(), {"agent": choice})
        assert response.status_code == 200 and document(response).xpath("//form//*[@role='alert']")
    assert not Grant.objects.exists()


def test_a_person_without_agents_is_told_what_to_do(assistant, member):
    assert "You own no agent" in page_text(member.client.get(assistant.consent_url()))


def test_allowing_and_denying_both_return_the_state_and_the_issuer(assistant, member, agent, settings):
    common = {"state": "a b&c", "iss": settings.MAILWARD_PUBLIC_URL}
    denied = answer_in(member.client.post(assistant.consent_url(), {"deny": "yes", "agent": agent.row.pk}))
    assert denied == {"error": "access_denied", **common} and not Grant.objects.exists()
    allowed = answer_in(member.client.post(assistant.consent_url(), {"agent": agent.row.pk}))
    assert allowed.pop("code") and allowed == common


@pytest.mark.every_database
def test_consent_is_asked_every_time_and_needs_the_csrf_token(connected, member, agent):
    url = connected.consent_url(approval_prompt="auto", prompt="none", agent=agent.row.pk, allow="yes")
    assert member.client.get(url).status_code == 200
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = member.client.cookies
    assert strict.post(url, {"agent": agent.row.pk}).status_code == 403


def test_a_faulty_request_goes_back_to_the_client_with_its_error(assistant, member, agent, settings):
    for changes, error in [
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "é" * 43}, "invalid_request"),
        ({"code_challenge": "a" * 200}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"response_type": None}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"response_type": "code token"}, "unauthorized_client"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"resource": f"{settings.MAILWARD_PUBLIC_URL}/api/v1"}, "invalid_target"),
        ({"resource": "http://["}, "invalid_target"),
    ]:
        answer = answer_in(member.client.post(assistant.consent_url(**changes), {"agent": agent.row.pk}))
        assert (answer["error"], answer["state"]) == (error, "a b&c"), changes
        assert answer["iss"] == settings.MAILWARD_PUBLIC_URL
    assert not Grant.objects.exists()


def test_an_unknown_client_or_redirect_is_never_followed(assistant, member, agent):
    for changes in [
        {"client_id": "unknown"},
        {"client_id": None},
        {"client_id": "\0"},
        {"client_id": "https://["},
        {"redirect_uri": "https://other.example/callback"},
        {"redirect_uri": f"{CALLBACK}/more"},
        {"redirect_uri": f"{CALLBACK}?more"},
        {"redirect_uri": "https://assistant.example:99999/callback"},
        {"redirect_uri": "javascript:alert(1)"},
        {"redirect_uri": [CALLBACK, CALLBACK]},
    ]:
        response = member.client.post(assistant.consent_url(**changes), {"agent": agent.row.pk})
        assert response.status_code == 400, changes


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "localhost"])
def test_a_loopback_redirect_may_use_any_port(member, agent, host):
    assistant = Assistant.register(redirect_uris=[f"http://{host}/callback"])
    assistant.callback = f"http://{host}:50123/callback"
    assert "your own computer" in page_text(member.client.get(assistant.consent_url()))
    assert assistant.connect(member, agent).works


def test_other_spellings_of_a_request_work(assistant, member, agent, settings):
    settings.MAILWARD_PUBLIC_URL = "https://mail.example.com"
    for changes in [
        {"resource": None, "state": None, "redirect_uri": None},
        {"resource": "HTTPS://Mail.Example.com:443/mcp/"},
        {"scope": "openid offline_access", "prompt": "consent", "nonce": "n" * 300, "claims": "{"},
    ]:
        assert assistant.connect(member, agent, **changes).works


def test_the_login_is_the_admins_with_its_lockout(assistant, member):
    browser = Client()
    login_url = browser.get(assistant.consent_url())["Location"]
    assert login_url.startswith("/admin/login/?next=/oauth/authorize")
    statuses = [
        browser.post(login_url, {"username": "maria", "password": "no"}).status_code for _ in range(5)
    ]
    assert statuses == [200, 200, 200, 200, 429]
    assert browser.post(login_url, {"username": "maria", "password": PASSWORD}).status_code == 429
    outsider = Visitor(User.objects.create_user("outsider"))
    assert outsider.client.get(assistant.consent_url())["Location"] == login_url

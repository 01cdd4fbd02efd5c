"""Dynamic registration, and client ID metadata documents."""

from base64 import b64encode
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from oauth2_provider.models import Application

from email_tools.mcp_oauth import registration
from tests.email_tools.mcp_oauth.assistant import CALLBACK, Assistant, register
from tests.support.calls import unique
from tests.support.http import Reply
from tests.support.visitor import page_text

LIKE_CLAUDE = {
    "grant_types": ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:jwt-bearer"],
    "token_endpoint_auth_method": "none",
}
LIKE_CHATGPT = {
    "grant_types": ["authorization_code", "refresh_token"],
    "token_endpoint_auth_method": "private_key_jwt",
    "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
    "jwks_uri": "https://assistant.example/jwks.json",
}


@pytest.fixture
def publish(files):
    def add(status=200, headers=None, **metadata):
        path = unique("client")
        usual = {"client_id": files.url + path, "client_name": "Helper", "redirect_uris": [CALLBACK]}
        files.routes[f"/{path}"] = Reply(status, usual | metadata, headers or {})
        return Assistant(files.url + path)

    return add


def test_faulty_registrations_are_refused_with_a_reason(database):
    bad_uris = [
        "http://assistant.example/cb", "javascript:alert(1)", "https://a.example/#x", "https://u@a.example/",
        "https://a.example\\.b.example/", "https://а.example/", "https://a.example/ http://b.example/",
        "https://[", "https://a.example:x/", "https://%61.example/", "https://a.example/" + "x" * 500,
        5, None,
    ]  # fmt: skip
    for uris in [*([uri] for uri in bad_uris), [], None, CALLBACK]:
        assert register(redirect_uris=uris).json()["error"] == "invalid_redirect_uri", uris
    for metadata in [
        {"grant_types": ["client_credentials"]},
        {"grant_types": 5},
        {"token_endpoint_auth_method": "private_key_jwt"},
        {"token_endpoint_auth_method": ["none"]},
    ]:
        assert register(**metadata).json()["error"] == "invalid_client_metadata", metadata
    for body in (b"", b"[]", b"\xff", b"[" * 9000):
        assert Client().post("/oauth/register", body, "application/json").status_code == 400
    assert register(client_name="x" * 20_000).status_code == 413
    assert not Application.objects.exists()


def test_a_registration_keeps_what_is_supported(database):
    uris = ["editor://callback", CALLBACK]
    found = register(redirect_uris=uris, client_name="A\0\ud800 b", scope=None, **LIKE_CLAUDE).json()
    assert (found["redirect_uris"], found["client_name"]) == ([CALLBACK], "A b")
    assert found["grant_types"] == ["authorization_code", "refresh_token"] and "client_secret" not in found


def test_a_client_with_a_secret_must_give_it(member, agent):
    found = register(token_endpoint_auth_method=None).json()
    assistant, secret = Assistant(found["client_id"]), found["client_secret"]
    assert secret not in Application.objects.get().client_secret
    code = assistant.code(member, agent)
    assert [assistant.exchange(code, client_secret=one).status_code for one in (None, "no")] == [401, 401]
    assert assistant.exchange(code, client_secret=secret).status_code == 200
    basic = b64encode(f"{assistant.client_id}:{secret}".encode()).decode()
    assert assistant.refresh(client_id=None, headers={"Authorization": f"Basic {basic}"}).status_code == 200


def test_registrations_push_out_only_the_oldest_unused_clients(connected, member, agent, monkeypatch):
    monkeypatch.setattr(registration, "MAX_UNUSED_CLIENTS", 3)
    halfway = Assistant.register()
    code = halfway.code(member, agent)
    strangers = [Assistant.register().client_id for _ in range(6)]
    kept = set(Application.objects.values_list("client_id", flat=True))
    assert kept == {connected.client_id, halfway.client_id, *strangers[3:]}
    assert halfway.exchange(code).status_code == 200


@pytest.mark.parametrize("shape", [LIKE_CLAUDE, LIKE_CHATGPT])
def test_the_documents_of_hosted_assistants_work(publish, files, member, agent, shape):
    assistant = publish(**shape)
    assert assistant.client_id in page_text(member.client.get(assistant.consent_url()))
    assert assistant.connect(member, agent).works
    Application.objects.update(cimd_expires_at=timezone.now() - timedelta(days=1))
    assert assistant.refresh().status_code == 200
    assert len(files.requests) == 1


def test_a_changed_document_is_read_again(publish, files, member, agent):
    assistant = publish().connect(member, agent)
    [reply] = files.routes.values()
    reply.body["redirect_uris"] = ["https://assistant.example/new"]
    Application.objects.update(cimd_expires_at=timezone.now() - timedelta(seconds=1))
    assert member.client.get(assistant.consent_url()).status_code == 400


def test_a_private_host_is_not_asked(publish, files, member, settings, caplog):
    settings.MAILWARD_PRIVATE_HOSTS = []
    response = member.client.get(publish().consent_url())
    assert response.status_code == 400 and "metadata document" in page_text(response)
    assert not files.requests and "private" in caplog.text


def test_a_stranger_cannot_cause_a_fetch(publish, files, database):
    assistant = publish()
    assert Client().get(assistant.consent_url())["Location"].startswith("/admin/login/")
    assert assistant.exchange("code").status_code == 401
    assert assistant.post("/oauth/revoke", token="x").status_code == 401
    assert not files.requests and not Application.objects.exists()


def test_faulty_documents_are_refused(publish, member):
    for assistant in [
        publish(client_id="https://assistant.example/other"),
        publish(redirect_uris=["http://assistant.example/callback"]),
        publish(token_endpoint_auth_method="private_key_jwt"),
        publish(grant_types=["implicit"]),
        publish(client_secret="secret"),
        publish(padding="x" * 20_000),
        publish(404),
        publish(302, {"Location": publish().client_id}),
    ]:
        assert member.client.get(assistant.consent_url()).status_code == 400
    assert not Application.objects.exists()

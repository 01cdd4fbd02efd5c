"""The official MCP client signs in by itself, against the real web server."""

import asyncio
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import lxml.html
import pytest
import requests
from django.utils import timezone
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from oauth2_provider.models import AccessToken

from email_tools.models import McpGrant
from tests.support.calls import mail, unique
from tests.support.http import Reply
from tests.support.visitor import PASSWORD
from tests.support.web_server import web  # noqa: F401

CALLBACK = "http://127.0.0.1:49152/callback"


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


class Person:
    """Signs in when asked to, and presses Allow."""

    def __init__(self):
        self.browser, self.consents = requests.Session(), 0

    def submit(self, page, form_id, **typed):
        form = lxml.html.fromstring(page.text, base_url=page.url).get_element_by_id(form_id)
        values = dict(form.form_values()) | typed
        return self.browser.post(form.action or page.url, values, allow_redirects=form_id == "login-form")

    async def open(self, url):
        page = self.browser.get(url)
        if "/admin/login/" in page.url:
            page = self.submit(page, "login-form", username="maria", password=PASSWORD)
        self.sent_to = self.submit(page, "consent_form", allow="yes").headers["Location"]
        self.consents += 1

    async def answer(self):
        assert self.sent_to.startswith(f"{CALLBACK}?")
        return AuthorizationCodeResult(**dict(parse_qsl(urlsplit(self.sent_to).query)))


@pytest.mark.parametrize("client_kind", ["none", "client_secret_basic", "metadata document"])
def test_from_the_first_401_to_a_revocation(web, settings, files, admin, agent, client_kind):  # noqa: F811
    settings.MAILWARD_PUBLIC_URL = web.url
    agent.receive(mail("Over OAuth"))
    person, storage, document_url = Person(), Storage(), None
    if client_kind == "metadata document":
        path = unique("client")
        document_url, client_kind = files.url + path, "none"
        files.routes[f"/{path}"] = Reply(body={"client_id": document_url, "redirect_uris": [CALLBACK]})
    metadata = OAuthClientMetadata(redirect_uris=[CALLBACK], token_endpoint_auth_method=client_kind)
    auth = OAuthClientProvider(f"{web.url}/mcp", metadata, storage, person.open, person.answer, document_url)

    async def list_mail():
        async with (
            create_mcp_http_client(auth=auth) as http,
            Client(streamable_http_client(f"{web.url}/mcp", http_client=http)) as client,
        ):
            return (await client.call_tool("check_email", {})).structured_content["messages"]

    with asyncio.Runner() as runner:
        assert runner.run(list_mail())[0]["subject"] == "Over OAuth"
        first, grant = storage.tokens.access_token, McpGrant.objects.get()
        assert (grant.client.client_id == document_url) == bool(document_url)

        AccessToken.objects.update(expires=timezone.now() - timedelta(seconds=1))
        runner.run(list_mail())
        assert storage.tokens.access_token != first
        assert (person.consents, McpGrant.objects.get()) == (1, grant)

        admin.press(grant.key, "Revoke")
        runner.run(list_mail())
        assert person.consents == 2
        assert [one.key.active for one in McpGrant.objects.order_by("pk")] == [False, True]

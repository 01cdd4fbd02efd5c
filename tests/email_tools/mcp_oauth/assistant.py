"""An OAuth client whose every step a test can change."""

import hashlib
from base64 import urlsafe_b64encode
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.conf import settings
from django.test import Client

from email_tools.models import McpGrant
from tests.support.inprocess import ClientCalls

CALLBACK = "https://assistant.example/callback"
VERIFIER = "v" * 50
CHALLENGE = urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def register(**metadata):
    usual = {"client_name": "Helper", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
    return Client().post("/oauth/register", usual | metadata, "application/json")


def answer_in(response):
    """The parameters with which the browser is sent back to the client."""
    assert response.status_code == 302, response.content
    return dict(parse_qsl(urlsplit(response["Location"]).query))


def _encode(parameters):
    return urlencode({name: value for name, value in parameters.items() if value is not None}, doseq=True)


class Assistant:
    def __init__(self, client_id, callback=CALLBACK):
        self.client_id, self.callback, self.tokens = client_id, callback, {}

    @classmethod
    def register(cls, **metadata):
        return cls(register(**metadata).json()["client_id"])

    def consent_url(self, **changes):
        usual = {
            "response_type": "code", "client_id": self.client_id, "redirect_uri": self.callback,
            "state": "a b&c", "code_challenge": CHALLENGE, "code_challenge_method": "S256",
            "resource": f"{settings.MAILWARD_PUBLIC_URL}/mcp",
        }  # fmt: skip
        return f"/oauth/authorize?{_encode(usual | changes)}"

    def code(self, visitor, agent, **changes):
        form = {"agent": agent.row.pk, "csrfmiddlewaretoken": "as a browser sends one"}
        return answer_in(visitor.client.post(self.consent_url(**changes), form))["code"]

    def post(self, path, headers=None, **form):
        body = _encode({"client_id": self.client_id, **form})
        response = Client().post(path, body, "application/x-www-form-urlencoded", headers=headers)
        if path == "/oauth/token" and response.status_code == 200:
            self.tokens = response.json()
        return response

    def exchange(self, code, **changes):
        usual = {"grant_type": "authorization_code", "code_verifier": VERIFIER, "redirect_uri": self.callback}
        return self.post("/oauth/token", **(usual | {"code": code} | changes))

    def refresh(self, **changes):
        usual = {"grant_type": "refresh_token", "refresh_token": self.tokens["refresh_token"]}
        return self.post("/oauth/token", **(usual | changes))

    def connect(self, visitor, agent, **changes):
        response = self.exchange(self.code(visitor, agent, **changes))
        assert response.status_code == 200, response.content
        self.key = McpGrant.objects.latest("pk").key
        return self

    def mcp(self, method="tools/list", token=None, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return ClientCalls("", token or self.tokens["access_token"], "", "", "").api("POST", "/mcp", message)

    def call(self, tool, /, **arguments):
        return self.mcp("tools/call", name=tool, arguments=arguments).json()["result"]["structuredContent"]

    @property
    def works(self):
        return self.mcp().status_code == 200

"""A stand-in for Google's or Microsoft's sign-in, which checks what they check."""

import hashlib
from base64 import urlsafe_b64encode
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.calls import unique
from tests.support.dovecot import ACCESS_TOKEN
from tests.support.http import Reply, Server

CLIENT_ID, CLIENT_SECRET = "the-client", "the-client-secret"

_PAGE = """<!doctype html><title>Sign in</title><link rel="icon" href="data:,"><form action="/decide">
<input type="hidden" name="request" value="{}"><label>Account <input name="account" value="{}"></label>
<button name="answer" value="allow">Allow</button><button name="answer" value="deny">Cancel</button></form>"""


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class OAuthProvider(Server):
    """Dovecot accepts only the access tokens of `account`. Each refresh replaces the refresh token."""

    def __init__(self, account):
        super().__init__()
        self.account = account
        self.authorizations, self._codes = {}, {}
        # The refresh tokens that work, each with its account. Clear it to revoke the grants.
        self.grants = {}
        self.token_requests = []

    def app(self, provider="microsoft"):
        return {
            "name": "app", "provider": provider, "client_id": CLIENT_ID, "client_secret_env": CLIENT_SECRET,
            "authorize_url": f"{self.url}authorize", "token_url": f"{self.url}token",
        }  # fmt: skip

    def decide(self, authorization_url, account=None, answer="allow"):
        """Return the URL that the browser is sent back to after a person's decision."""
        return self._decide(query_of(authorization_url), account or self.account, answer)

    def answer(self, request):
        path, query = urlsplit(request.path).path, query_of(request.path)
        if path == "/authorize":
            self.authorizations[name := unique()] = query
            return Reply(200, _PAGE.format(name, query["login_hint"]).encode(), {"Content-Type": "text/html"})
        if path == "/decide":
            target = self._decide(self.authorizations[query["request"]], query["account"], query["answer"])
            return Reply(302, headers={"Location": target})
        self.token_requests.append(form := dict(parse_qsl(request.body.decode())))
        return self.script.pop(0) if self.script else self._token(form)

    def _decide(self, asked, account, answer):
        result = {"error": "access_denied"}
        if answer == "allow" and asked["client_id"] == CLIENT_ID and asked["response_type"] == "code":
            result = {"code": unique("code")}
            self._codes[result["code"]] = (asked, account)
        return f"{asked['redirect_uri']}?{urlencode(result | {'state': asked['state']})}"

    def _token(self, form):
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return Reply(401, {"error": "invalid_client"})
        if form["grant_type"] == "authorization_code":
            account = self._redeem(form)
        else:
            account = self.grants.pop(form.get("refresh_token"), None)
        if account is None:
            return Reply(400, {"error": "invalid_grant"})
        self.grants[refresh_token := unique("refresh")] = account
        access_token = ACCESS_TOKEN if account == self.account else f"token-of-{account}"
        return Reply(200, {"access_token": access_token, "refresh_token": refresh_token, "expires_in": 3600})

    def _redeem(self, form):
        asked, account = self._codes.pop(form["code"], ({}, None))
        verifier = form.get("code_verifier", "")
        challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        given = {
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            "redirect_uri": form["redirect_uri"],
        }
        return account if given.items() <= asked.items() and 43 <= len(verifier) <= 128 else None

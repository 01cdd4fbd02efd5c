"""An agent's side of the API, the same for the test client and for a running server."""

import base64
import json
import secrets
from dataclasses import dataclass, replace
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

OWNER = "owner@example.com"
FROM = "agent@example.com"
ADA, BO = "ada@example.org", "bo@example.org"


def unique(prefix="x"):
    return f"{prefix}-{secrets.token_hex(16)}"


def generate_secret():
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def send_arguments(**arguments):
    """Return arguments for send_email, with a unique subject so that the call is not a duplicate."""
    return {"to": OWNER, "subject": unique("subject"), "body_text": "Hello", **arguments}


def mail(subject="Hello", body="Hello", sender=ADA, files=None, **headers):
    """A raw mail. Write a header's hyphens as underscores; `files` maps names to text."""
    message = EmailMessage(SMTP.clone(max_line_length=998))
    usual = {"From": sender, "To": FROM, "Subject": subject, "Date": formatdate()}
    given = {name.replace("_", "-"): value for name, value in headers.items()}
    for name, value in {**usual, "Message-ID": f"<{unique()}@example.org>", **given}.items():
        if value is not None:
            message[name] = value
    message.set_content(body)
    for filename, text in (files or {}).items():
        message.add_attachment(text, filename=filename)
    return message.as_bytes()


def refused(response, status, code):
    """Check that the response is this refusal, in the standard error format, and return its details."""
    body = response.json()
    assert (response.status_code, body.get("code")) == (status, code), body
    assert set(body) == {"error", "code", "details"} and body["error"] and body["details"]["hint"]
    return body["details"]


@dataclass
class Calls:
    url: str
    key: str
    name: str = ""
    inbound_token: str = ""
    events_token: str = ""

    def request(self, method, path, data=None, headers=None):
        raise NotImplementedError

    def api(self, method, path, body=None, **headers):
        """A request with the key. A body that is not bytes is sent as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        usual = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        return self.request(method, path, data, usual | {k.replace("_", "-"): v for k, v in headers.items()})

    def post(self, tool, /, **arguments):
        return self.api("POST", f"/api/v1/tools/{tool}", arguments)

    def call(self, tool, /, **arguments):
        response = self.post(tool, **arguments)
        assert response.status_code == 200, response.content
        return response.json()

    def try_send(self, **arguments):
        return self.post("send_email", **send_arguments(**arguments))

    def send(self, **arguments):
        return self.call("send_email", **send_arguments(**arguments))

    def status(self, message_id):
        return self.call("check_email_status", message_id=message_id)["status"]

    def messages(self, **arguments):
        found, cursor = [], None
        while True:
            page = self.call("check_email", limit=50, cursor=cursor, **arguments)
            found += page["messages"]
            if not (cursor := page["next_cursor"]):
                return found

    def subjects(self, **arguments):
        return [message["subject"] for message in self.messages(**arguments)]

    def using(self, key):
        return replace(self, key=key)

    def token(self, **arguments):
        response = self.api("POST", "/api/v1/tokens", arguments)
        assert response.status_code == 200, response.content
        return self.using(response.json()["token"])

    def hook(self, kind, body, headers=None):
        """Post to this agent's `inbound` or `events` URL."""
        token = self.inbound_token if kind == "inbound" else self.events_token
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.request(
            "POST", f"/hooks/{kind}/{token}", data, {"Content-Type": "application/json", **(headers or {})}
        )

    def receive(self, raw):
        response = self.hook("inbound", raw, {"Content-Type": "message/rfc822"})
        assert response.status_code == 200, response.content

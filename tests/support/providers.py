"""Postmark and Resend, faked from their documentation, and their delivery webhooks."""

import json
import threading
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

from standardwebhooks import Webhook

from tests.support.http import Reply, Server


@dataclass
class Taken:
    """A step of `script`: the provider accepts the mail, and answers with `reply` or else as usual."""

    reply: Reply | None = None
    delay: float = 0


@dataclass
class Sent:
    id: str
    payload: dict
    at: float

    @property
    def subject(self):
        return self.payload.get("Subject") or self.payload["subject"]

    @property
    def headers(self):
        pairs = {one["Name"]: one["Value"] for one in self.payload.get("Headers", ())}
        return {name.lower(): value for name, value in (pairs or self.payload["headers"]).items()}

    @property
    def recipients(self):
        postmark = [self.payload[name].split(", ") for name in ("To", "Cc", "Bcc") if name in self.payload]
        lists = postmark or [self.payload.get(name, []) for name in ("to", "cc", "bcc")]
        return [address for addresses in lists for address in addresses]

    @property
    def tags(self):
        return self.payload.get("Metadata") or {tag["name"]: tag["value"] for tag in self.payload["tags"]}


class FakeProvider(Server):
    """`sent` holds the mail that would have reached its recipients.

    `script` lists what happens to the next sends: a `Reply` rejects the mail, and a `Taken` accepts it.
    """

    def __init__(self, delay=0):
        super().__init__()
        self.sent, self.delay, self.indexed = [], delay, True
        self._by_key, self._guard = {}, threading.Lock()

    def answer(self, request):
        url = urlsplit(request.path)
        if request.method == "POST":
            with self._guard:
                step = self.script.pop(0) if self.script else Taken(delay=self.delay)
                if isinstance(step, Reply):
                    return step
                usual = self._take(request, resend=url.path == "/emails")
                return replace(step.reply or usual, delay=step.delay)
        if url.path == "/messages/outbound":
            wanted = parse_qs(url.query)["metadata_mailward_id"][0]
            found = [sent for sent in self.sent if self.indexed and sent.tags["mailward_id"] == wanted]
            messages = [{"MessageID": sent.id, "Metadata": sent.tags} for sent in found]
            return Reply(200, {"TotalCount": len(found), "Messages": messages})
        return self.routes.get(url.path, Reply(404, {"message": "Not found"}))

    def _take(self, request, resend):
        key = request.headers.get("Idempotency-Key") if resend else None
        sent = self._by_key.get(key) if key else None
        if sent and sent.payload != request.json:
            return Reply(409, {"name": "invalid_idempotent_request", "message": "Another payload"})
        if sent is None:
            sent = self._by_key[key] = Sent(str(uuid.uuid4()), request.json, request.at)
            self.sent.append(sent)
        return Reply(
            200, {"id": sent.id} if resend else {"ErrorCode": 0, "Message": "OK", "MessageID": sent.id}
        )


def signed(secret, event, at=None):
    """Return the body and headers of a signed webhook from Resend."""
    body, name, at = json.dumps(event), f"msg_{uuid.uuid4().hex}", at or datetime.now(UTC)
    signature = Webhook(secret).sign(name, at, body)
    return body.encode(), {
        "svix-id": name,
        "svix-timestamp": str(int(at.timestamp())),
        "svix-signature": signature,
    }


def event_for(sent, kind, recipient, secret):
    """Return the body and headers of a delivery webhook. `kind` is delivered, hard, soft or complained."""
    at = datetime.fromtimestamp(sent.at, UTC).isoformat()
    if "tags" in sent.payload:
        name = {"hard": "bounced", "soft": "bounced"}.get(kind, kind)
        bounce = {"type": "Permanent" if kind == "hard" else "Transient", "message": "No such user"}
        data = {"email_id": sent.id, "to": [recipient], "tags": sent.tags}
        data |= {"bounce": bounce} if name == "bounced" else {}
        return signed(secret, {"type": f"email.{name}", "created_at": at, "data": data})
    event = {"RecordType": "Delivery", "Recipient": recipient, "DeliveredAt": at}
    if kind != "delivered":
        name = {"hard": "HardBounce", "soft": "SoftBounce", "complained": "SpamComplaint"}[kind]
        event = {
            "RecordType": name if kind == "complained" else "Bounce", "Type": name, "ID": len(kind),
            "Email": recipient, "BouncedAt": at, "Description": "No such user", "Inactive": kind != "soft",
        }  # fmt: skip
    return json.dumps({**event, "MessageID": sent.id, "Metadata": sent.tags}).encode(), {}

"""Sends mail through Resend, and parses its delivery webhooks.

Resend remembers an Idempotency-Key for 24 hours, so within that time a retry cannot send a second copy.
"""

import math
import mimetypes
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from anymail.backends.resend import EmailBackend

from integrations.lib.text import one_line
from integrations.network import Response
from integrations.providers import webhooks
from integrations.providers.http import ID_TAG, ApiAccount, HttpProvider
from integrations.providers.types import (
    Accepted,
    Deferred,
    Event,
    Malformed,
    MessageId,
    MessageIdUnavailable,
    NotKnownYet,
    Outcome,
    OutgoingEmail,
    OverLimit,
    RateLimit,
    Refused,
    Uncertain,
)

_EVENT_TYPES = {
    "email.sent": "sent",
    "email.delivered": "delivered",
    "email.delivery_delayed": "deferred",
    "email.bounced": "bounced",
    "email.complained": "complained",
    "email.failed": "failed",
    "email.suppressed": "failed",
}
_HIGHEST_RATE_LIMIT = 1_000_000


def read_rate_limit(headers: Mapping[str, str]) -> RateLimit | None:
    """Parse Resend's rate-limit headers. Return None if one is missing or makes no sense."""
    try:
        limit = int(headers["ratelimit-limit"])
        remaining = int(headers["ratelimit-remaining"])
        reset_seconds = float(headers["ratelimit-reset"])
    except (KeyError, ValueError):
        return None
    if not 1 <= limit <= _HIGHEST_RATE_LIMIT or not math.isfinite(reset_seconds):
        return None
    return RateLimit(limit, min(max(remaining, 0), limit), max(reset_seconds, 0))


class Resend(HttpProvider):
    name = "Resend"
    api_url = "https://api.resend.com/"
    idempotent = True
    replaces_message_id = True
    announces_rate_limit = True
    max_encoded_bytes = 40_000_000
    refused_extensions = """
        adp app asp bas bat cer chm cmd com cpl crt csh der exe fxp gadget hlp hta inf ins isp its js jse
        ksh lib lnk mad maf mag mam maq mar mas mat mau mav maw mda mdb mde mdt mdw mdz msc msh msh1
        msh1xml msh2 msh2xml mshxml msi msp mst ops pcd pif plg prf prg ps1 ps1xml ps2 ps2xml psc1 psc2
        reg scf scr sct shb shs sys tmp url vb vbe vbs vps vsmacros vss vst vsw vxd ws wsc wsf wsh xnk
    """

    def backend(self, account: ApiAccount) -> Any:
        return EmailBackend(api_key=account.api_key, api_url=self.base_url(account))

    def authorization(self, account: ApiAccount) -> dict[str, str]:
        return {"Authorization": f"Bearer {account.api_key}"}

    def send_headers(self, email: OutgoingEmail) -> dict[str, str]:
        return {"Idempotency-Key": email.id}

    def extras(self, email: OutgoingEmail) -> dict[str, Any]:
        files = [
            {"filename": f.filename, "content": b64encode(f.content).decode(), "content_type": f.content_type}
            | ({"content_id": f.content_id} if f.content_id else {})
            for f in email.files
        ]
        # Our id goes in a tag, because anymail's metadata would become a header that recipients can see.
        return {"tags": [{"name": ID_TAG, "value": email.id}], **({"attachments": files} if files else {})}

    def check_limits(self, email: OutgoingEmail) -> None:
        super().check_limits(email)
        for file in email.files:
            expected, compression = mimetypes.guess_type(f"/{file.filename}")
            if expected and not compression and expected != file.content_type.partition(";")[0]:
                raise OverLimit(
                    f"Resend silently drops mail when a file's name contradicts its type. {file.filename} "
                    f"must be {expected}: leave content_type out, or rename the file.",
                    "attachments",
                )

    def outcome(self, account: ApiAccount, response: Response) -> Outcome:
        if response.ok:
            if provider_id := one_line(response.json.get("id"), 255):
                return Accepted(provider_id, rate_limit=read_rate_limit(response.headers))
            return Uncertain("Resend's answer could not be read. The mail may have gone out.")
        description, name = self.describe_response(account, response), one_line(response.json.get("name"))
        if response.status == 409:
            # The idempotency key is in use: by a request still running, or (final) with another payload.
            return Uncertain(description, response.retry_after, final=name == "invalid_idempotent_request")
        bad_key = response.status == 401 or "api_key" in name or "api key" in description.lower()
        if response.status in (400, 413, 422, 451) and not bad_key:
            return Refused(description)
        advice = " Check the integration's API key." if bad_key else ""
        out_of_quota = response.status == 429 and name.endswith("quota_exceeded")
        return Deferred(
            description + advice,
            response.retry_after,
            throttled=response.status == 429 and not out_of_quota,
            out_of_quota=out_of_quota,
            rate_limit=read_rate_limit(response.headers),
        )

    def real_message_id(
        self, account: ApiAccount, provider_id: str
    ) -> MessageId | NotKnownYet | MessageIdUnavailable:
        response = self.get(account, f"emails/{quote(provider_id, safe='')}")
        if response.status in (400, 401, 403):  # A sending-only key may not read mail.
            return MessageIdUnavailable()
        if message_id := one_line(response.json.get("message_id"), 998):
            return MessageId(message_id)
        return NotKnownYet()

    def check_key(self, account: ApiAccount) -> str:
        response = self.get(account, "domains")
        if response.ok and response.json:
            return "The key works, with full access."
        if response.status == 401 and response.json.get("name") == "restricted_api_key":
            return "The key works, for sending only. Receiving mail needs a key with full access."
        raise self.key_check_failure(account, response)

    def parse_events(self, account: ApiAccount, headers: Mapping[str, str], body: bytes) -> list[Event]:
        payload = webhooks.signed_by_svix(account.signing_secret, headers, body)
        name, data = one_line(payload.get("type")), webhooks.nested_object(payload, "data")
        if name and name not in _EVENT_TYPES:
            return []
        if not name or not (provider_id := one_line(data.get("email_id"), 255)):
            raise Malformed("The event has no type or no data.email_id.")
        type = _EVENT_TYPES[name]
        # An event names the recipients that it is about. A failure to send is about all of them.
        recipients = [] if name == "email.failed" else webhooks.addresses(data, "to")
        details = (
            webhooks.nested_object(data, "bounce")
            or webhooks.nested_object(data, "failed")
            or webhooks.nested_object(data, "suppressed")
        )
        hard_bounce = type == "bounced" and one_line(details.get("type")).lower() in ("permanent", "")
        event = Event(
            key=f"{name} {one_line(payload.get('created_at'))}",
            outbound_id=one_line(webhooks.nested_object(data, "tags").get(ID_TAG)),
            provider_id=provider_id,
            type=type,
            at=webhooks.timestamp(payload.get("created_at")),
            detail=one_line(details.get("message") or details.get("reason")),
            suppress=hard_bounce or type == "complained",
            message_id=one_line(data.get("message_id"), 998),
        )
        return [replace(event, key=f"{event.key} {to}", recipient=to) for to in recipients] or [event]

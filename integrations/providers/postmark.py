"""Sends mail through Postmark, and parses its delivery webhooks.

Postmark has no idempotency key, so a mail that it may have accepted is looked up and never sent again.
"""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from anymail.backends.postmark import EmailBackend

from integrations.lib.text import one_line
from integrations.network import Response
from integrations.providers import webhooks
from integrations.providers.http import ID_TAG, ApiAccount, HttpProvider
from integrations.providers.types import (
    Accepted,
    Deferred,
    Event,
    Malformed,
    NotKnownYet,
    Outcome,
    OutgoingEmail,
    OverLimit,
    ProviderError,
    Refused,
    Uncertain,
)

# Error codes for what is wrong with the account, not with the mail: the token, maintenance, the sender
# signature, credits, approval, the message stream and our IP address. The mail waits until that is fixed.
_ACCOUNT_ERROR_CODES = (10, 100, 400, 401, 405, 412, 413, 422, 429, 1235, 1236, 1480)
_MAX_BODY_BYTES = 5_000_000
_INACTIVE_ADDRESSES = re.compile(r"inactive addresses:\s*(.*?)\.?(?:\s+Inactive recipients|$)")

# Postmark reports all of these as bounces, and this maps them to our event types. Those that map to None
# are ignored: the mail did arrive, or the report says nothing about its delivery.
_BOUNCE_TYPES = {
    **dict.fromkeys(("Transient", "DnsError", "Unknown"), "deferred"),
    # A SpamNotification means that the mail was delivered, and then marked as spam.
    **dict.fromkeys(("SpamComplaint", "SpamNotification"), "complained"),
    # Postmark never sent these.
    **dict.fromkeys(("SMTPApiError", "TemplateRenderingFailed"), "failed"),
    **dict.fromkeys(
        (
            "AutoResponder",
            "AddressChange",
            "ChallengeVerification",
            "InboundError",
            "OpenRelayTest",
            "Subscribe",
            "Unsubscribe",
        )
    ),
}


class Postmark(HttpProvider):
    name = "Postmark"
    api_url = "https://api.postmarkapp.com/"
    concurrency = 32
    max_encoded_bytes = 10_000_000
    refused_extensions = """
        bat bin chm com cpl crt exe hlp hta inf ins isp jse lnk mdb msc msi msp mst pcd pif reg scr sct
        shs vba vbe vbs wsf wsh wsl
    """

    def backend(self, account: ApiAccount) -> Any:
        return EmailBackend(server_token=account.api_key, api_url=self.base_url(account))

    def authorization(self, account: ApiAccount) -> dict[str, str]:
        return {"X-Postmark-Server-Token": account.api_key}

    def extras(self, email: OutgoingEmail) -> dict[str, Any]:
        files = [
            {
                "Name": file.filename,
                "Content": b64encode(file.content).decode(),
                "ContentType": file.content_type,
            }
            | ({"ContentID": f"cid:{file.content_id}"} if file.content_id else {})
            for file in email.files
        ]
        return {"Metadata": {ID_TAG: email.id}, **({"Attachments": files} if files else {})}

    def check_limits(self, email: OutgoingEmail) -> None:
        super().check_limits(email)
        if max(len(email.text.encode()), len(email.html.encode())) > _MAX_BODY_BYTES:
            raise OverLimit("Postmark takes at most 5 MB of text in a body.", "body_text", _MAX_BODY_BYTES)

    def send(self, account: ApiAccount, email: OutgoingEmail) -> Outcome:
        # Without this, Postmark replaces our Message-ID.
        return super().send(account, replace(email, headers={**email.headers, "X-PM-KeepID": "true"}))

    def outcome(self, account: ApiAccount, response: Response) -> Outcome:
        payload = response.json
        code = payload.get("ErrorCode")
        if response.ok and not code:
            if not (provider_id := one_line(payload.get("MessageID"), 255)):
                return Uncertain("Postmark's answer could not be read. The mail may have gone out.")
            # If only some recipients are inactive, Postmark succeeds and names them in its message text.
            found = _INACTIVE_ADDRESSES.search(one_line(payload.get("Message"), 20_000))
            dropped = [address.strip().lower() for address in found[1].split(",")] if found else []
            reason = "Postmark dropped this address as inactive, after a bounce, complaint or suppression."
            return Accepted(provider_id, dict.fromkeys(dropped, reason))
        description = self.describe_response(account, response)
        about_the_mail = response.status in (400, 413, 422) or response.ok
        if about_the_mail and code not in _ACCOUNT_ERROR_CODES:
            return Refused(description)
        advice = " Check the integration's API key." if response.status == 401 or code == 10 else ""
        return Deferred(description + advice, response.retry_after, throttled=response.status == 429)

    def look_up(self, account: ApiAccount, outbound_id: str) -> Accepted | NotKnownYet:
        response = self.get(account, f"messages/outbound?count=1&offset=0&metadata_{ID_TAG}={outbound_id}")
        if not response.ok:
            raise ProviderError(self.describe_response(account, response))
        found = response.json.get("Messages")
        if not isinstance(found, list):
            return NotKnownYet()
        for message in found:
            # A server that ignored the filter would list some other mail.
            if (
                isinstance(message, dict)
                and webhooks.nested_object(message, "Metadata").get(ID_TAG) == outbound_id
            ):
                return Accepted(one_line(message.get("MessageID"), 255))
        return NotKnownYet()

    def check_key(self, account: ApiAccount) -> str:
        response = self.get(account, "server")  # Never show this response: it lists the server's tokens.
        if response.status == 401:
            raise ProviderError(
                "Postmark does not know this key. Use a server API token, not an account token."
            )
        if not response.ok or not response.json:
            raise self.key_check_failure(account, response)
        server = f"the Postmark server {one_line(response.json.get('Name'), 100)}".strip()
        if one_line(response.json.get("DeliveryType")).lower() == "sandbox":
            raise ProviderError(
                f"The key is valid, but {server} is of the Sandbox type, which delivers nothing: its mail "
                "only looks delivered. To send real mail, use the token of a Live server."
            )
        return f"The key works, for {server}."

    def parse_events(self, account: ApiAccount, headers: Mapping[str, str], body: bytes) -> list[Event]:
        payload = webhooks.json_object(body)
        record, kind = one_line(payload.get("RecordType")), one_line(payload.get("Type"))
        if not record:
            raise Malformed("The post has no RecordType. Inbound mail goes to an inbox's URL instead.")
        bounce = _BOUNCE_TYPES.get(kind, "bounced")
        if bounce == "deferred" and _is_permanent(payload):
            bounce = "bounced"
        type = {"Delivery": "delivered", "SpamComplaint": "complained", "Bounce": bounce}.get(record)
        if not type:
            return []
        if not (recipient := one_line(payload.get("Recipient") or payload.get("Email")).lower()):
            raise Malformed("The event names no recipient.")
        detail = " ".join(filter(None, (one_line(payload.get(name)) for name in ("Description", "Details"))))
        event = Event(
            key=f"{type} {recipient} {'' if type == 'delivered' else payload.get('ID', kind)}",
            outbound_id=one_line(webhooks.nested_object(payload, "Metadata").get(ID_TAG)),
            provider_id=one_line(payload.get("MessageID"), 255),
            type=type,
            recipient=recipient,
            at=webhooks.timestamp(payload.get("DeliveredAt") or payload.get("BouncedAt")),
            detail=detail,
            suppress=type == "complained" or (type == "bounced" and _is_permanent(payload)),
        )
        return [event]


def _is_permanent(bounce: Mapping[str, Any]) -> bool:
    return bounce.get("Inactive") is True or bounce.get("Type") == "HardBounce"

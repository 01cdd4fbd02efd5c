"""The base class for providers that take mail as JSON over HTTP, with an API key."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from anymail.exceptions import AnymailError
from anymail.message import AnymailMessage
from django.conf import settings

from integrations import network, vault
from integrations.lib.text import one_line
from integrations.models import Integration
from integrations.providers.base import Provider
from integrations.providers.types import (
    Deferred,
    Outcome,
    OutgoingEmail,
    OverLimit,
    ProviderError,
    Refused,
    Uncertain,
)

# The metadata key or tag that carries our id for a mail. Webhooks and look-ups return it.
ID_TAG = "mailward_id"
MAX_RECIPIENTS = 50
_SLOW_UPLOAD_BYTES_PER_SECOND = 250_000


@dataclass(frozen=True)
class ApiAccount:
    """The decrypted settings of an account at a provider with an HTTP API."""

    api_key: str = field(repr=False)
    # Empty for the provider's own URL.
    api_url: str = ""
    # Verifies the provider's webhooks, if it signs them.
    signing_secret: str = field(default="", repr=False)


class HttpProvider(Provider[ApiAccount]):
    """A provider whose send request is built by django-anymail.

    We make the request ourselves, because after a network error we need to know whether it had already been
    sent.
    """

    api_url: str
    max_encoded_bytes: int
    # File extensions that the provider does not accept, separated by white space.
    refused_extensions: str

    def load_account(self, integration: Integration) -> ApiAccount:
        return ApiAccount(
            api_key=vault.read(integration.api_key),
            api_url=integration.api_url,
            signing_secret=vault.read(integration.signing_secret),
        )

    @abstractmethod
    def backend(self, account: ApiAccount) -> Any:
        """Return anymail's backend for the account."""

    @abstractmethod
    def extras(self, email: OutgoingEmail) -> dict[str, Any]:
        """Return the payload fields that we fill in ourselves: our id for the mail, and the attachments.

        anymail would decode a text attachment, and fail on one that is not UTF-8.
        """

    @abstractmethod
    def authorization(self, account: ApiAccount) -> dict[str, str]:
        """Return the headers that authenticate a request."""

    @abstractmethod
    def outcome(self, account: ApiAccount, response: network.Response) -> Outcome:
        """Interpret the response to a send. It is called only for statuses below 500."""

    def send_headers(self, email: OutgoingEmail) -> dict[str, str]:
        """Return any extra HTTP headers for the send request."""
        return {}

    def check_limits(self, email: OutgoingEmail) -> None:
        counts = {"cc": len(email.cc), "bcc": len(email.bcc), "to": len(email.to)}
        if sum(counts.values()) > MAX_RECIPIENTS:
            raise OverLimit(
                f"{self.name} takes at most {MAX_RECIPIENTS} recipients in to, cc and bcc together.",
                max(counts, key=lambda name: counts[name]),
            )
        for file in email.files:
            _, dot, extension = file.filename.lower().rpartition(".")
            if dot and extension in self.refused_extensions.split():
                raise OverLimit(f"{self.name} refuses .{extension} files: {file.filename}.", "attachments")
        base64_bytes = sum((len(file.content) + 2) // 3 * 4 for file in email.files)
        if base64_bytes + len(email.text.encode()) + len(email.html.encode()) > self.max_encoded_bytes:
            megabytes = self.max_encoded_bytes / 1e6
            raise OverLimit(
                f"{self.name} takes at most {megabytes:g} MB after base64: {megabytes * 0.75:g} MB of files.",
                "attachments",
                self.max_encoded_bytes,
            )

    def send(self, account: ApiAccount, email: OutgoingEmail) -> Outcome:
        try:
            url, body = self._build_request(account, email)
        except AnymailError as error:
            return Refused(f"The mail cannot be put into {self.name}'s format ({type(error).__name__}).")
        headers = {"Content-Type": "application/json", **self.send_headers(email)}
        try:
            response = self._request(account, "POST", url, headers, body)
        except network.Unreachable as error:
            if error.sent:
                return Uncertain(f"{error} The mail may have gone out.")
            return Deferred(str(error))
        # A 503 says that the request was not processed. After any other 5xx, it may have been.
        if response.status == 503:
            return Deferred(self.describe_response(account, response), response.retry_after)
        if response.status >= 500:
            return Uncertain(self.describe_response(account, response), response.retry_after)
        return self.outcome(account, response)

    def _build_request(self, account: ApiAccount, email: OutgoingEmail) -> tuple[str, bytes]:
        message = AnymailMessage(
            subject=email.subject,
            body=email.text,
            from_email=email.from_address,
            to=list(email.to),
            cc=list(email.cc),
            bcc=list(email.bcc),
            reply_to=[email.reply_to] if email.reply_to else [],
            headers=dict(email.headers),
            alternatives=[(email.html, "text/html")] if email.html else [],
            esp_extra=self.extras(email),
        )
        backend = self.backend(account)
        request = backend.build_message_payload(message, {}).get_request_params(backend.api_url)
        return request["url"], request["data"].encode()

    def base_url(self, account: ApiAccount) -> str:
        return (account.api_url or self.api_url).rstrip("/") + "/"

    def _request(
        self,
        account: ApiAccount,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        max_bytes: int = 1 << 20,
    ) -> network.Response:
        timeout = settings.MAILWARD_PROVIDER_TIMEOUT
        # Allow extra time to upload a large body, but finish before the worker's lease expires.
        upload = min(
            len(body or b"") / _SLOW_UPLOAD_BYTES_PER_SECOND, settings.MAILWARD_LEASE_SECONDS * 0.9 - timeout
        )
        return network.request(
            method,
            url,
            headers={"Accept": "application/json", **self.authorization(account), **headers},
            body=body,
            seconds=timeout + max(upload, 0),
            max_bytes=max_bytes,
            public_only=False,  # Only an admin can set the API URL, so it may be a private address.
        )

    def get(self, account: ApiAccount, path: str, max_bytes: int = 1 << 20) -> network.Response:
        """GET a path of the provider's API. Raise ProviderError if the server cannot be reached."""
        try:
            return self._request(account, "GET", self.base_url(account) + path, {}, max_bytes=max_bytes)
        except network.Unreachable as error:
            raise ProviderError(str(error)) from None

    def describe_response(self, account: ApiAccount, response: network.Response) -> str:
        """Describe a response for the mail's timeline. The API key is masked, since a server may echo it."""
        payload = response.json
        text = one_line(payload.get("Message") or payload.get("message"), 2000)
        if account.api_key:
            text = text.replace(account.api_key, "***")
        return f"{self.name} answered HTTP {response.status}" + (f": {text[:500]}" if text else ".")

    def key_check_failure(self, account: ApiAccount, response: network.Response) -> ProviderError:
        """Explain a response that does not confirm the key, and say what to look at."""
        if response.status == 429:
            advice = "It limits requests at present, so the key was not checked. Try again in a minute."
        elif response.status >= 500:
            advice = "The fault is on its side, so the key was not checked. Try again later."
        elif response.status in (400, 401, 403, 422):
            advice = "Check the key, and the state of the account."
        elif account.api_url:
            advice = f"That is not how {self.name} answers. Check the API URL."
        else:
            advice = "That answer is unexpected, so the key was not checked. Try again later."
        return ProviderError(f"{self.describe_response(account, response)} {advice}")

"""What the outbox asks of a provider, and what those with an HTTP API share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from anymail.exceptions import AnymailError
from anymail.message import AnymailMessage
from django.conf import settings

from integrations import network
from integrations.lib.text import one_line
from integrations.providers.types import (
    Accepted,
    Account,
    Deferred,
    Event,
    Outcome,
    OutgoingEmail,
    OverLimit,
    ProviderError,
    Refused,
    Uncertain,
)

# Our id for a mail travels under this name, in the provider's metadata or tags.
ID_TAG = "mailward_id"
MAX_RECIPIENTS = 50
_SLOW_UPLINK = 250_000  # Bytes a second.


class Provider(ABC):
    name: str
    # Sending the same letter again within a day makes no second mail.
    idempotent = False
    replaces_message_id = False
    # Its answers carry a RateLimit, by which the outbox paces the account.
    announces_rate_limit = False
    # How many sends one worker has under way for one account.
    concurrency = 8

    @abstractmethod
    def check_limits(self, letter: OutgoingEmail) -> None:
        """Raise OverLimit for a letter that the provider would refuse or lose."""

    @abstractmethod
    def send(self, account: Account, letter: OutgoingEmail) -> Outcome: ...

    @abstractmethod
    def parse_events(self, account: Account, headers: Mapping[str, str], body: bytes) -> list[Event]:
        """Raises BadSignature or Malformed. Kinds of event that we don't use give an empty list."""

    @abstractmethod
    def check_key(self, account: Account) -> str:
        """Say in a sentence that the key works, or raise ProviderError."""

    def look_up(self, account: Account, outbound_id: str) -> Accepted | None:
        """The letter, if the provider is found to have it. None proves nothing."""
        return None

    def real_message_id(self, account: Account, provider_id: str) -> str | None:
        """None means that it is not known yet, and "" that the provider will not tell."""
        return ""


class HttpProvider(Provider):
    """anymail builds the request. We make it ourselves, to know whether a failed one was sent."""

    api_url: str
    max_encoded_bytes: int
    refused_extensions: str

    @abstractmethod
    def backend(self, account: Account) -> Any:
        """anymail's backend for the account."""

    @abstractmethod
    def extras(self, letter: OutgoingEmail) -> dict[str, Any]:
        """Our id, and the files: anymail would decode a text file, and fail on one that is not UTF-8."""

    @abstractmethod
    def authorization(self, account: Account) -> dict[str, str]: ...

    @abstractmethod
    def outcome(self, account: Account, response: network.Response) -> Outcome:
        """What an answer below 500 means."""

    def send_headers(self, letter: OutgoingEmail) -> dict[str, str]:
        return {}

    def check_limits(self, letter: OutgoingEmail) -> None:
        if 1 + len(letter.cc) + len(letter.bcc) > MAX_RECIPIENTS:
            raise OverLimit(
                f"{self.name} takes at most {MAX_RECIPIENTS} recipients in to, cc and bcc together.",
                "cc" if len(letter.cc) >= len(letter.bcc) else "bcc",
            )
        for file in letter.files:
            _, dot, extension = file.filename.lower().rpartition(".")
            if dot and extension in self.refused_extensions.split():
                raise OverLimit(f"{self.name} refuses .{extension} files: {file.filename}.", "attachments")
        files = sum((len(file.content) + 2) // 3 * 4 for file in letter.files)
        if files + len(letter.text.encode()) + len(letter.html.encode()) > self.max_encoded_bytes:
            megabytes = self.max_encoded_bytes / 1e6
            raise OverLimit(
                f"{self.name} takes at most {megabytes:g} MB after base64: {megabytes * 0.75:g} MB of files.",
                "attachments",
                self.max_encoded_bytes,
            )

    def send(self, account: Account, letter: OutgoingEmail) -> Outcome:
        try:
            url, body = self._request_for(account, letter)
        except AnymailError as error:
            return Refused(f"The mail cannot be put into {self.name}'s format ({type(error).__name__}).")
        headers = {"Content-Type": "application/json", **self.send_headers(letter)}
        try:
            response = self._call(account, "POST", url, headers, body)
        except network.Unreachable as error:
            return Uncertain(f"{error} The mail may have gone out.") if error.sent else Deferred(str(error))
        if response.status == 503:
            return Deferred(self.said(account, response), response.retry_after)
        if response.status >= 500:
            return Uncertain(self.said(account, response), response.retry_after)
        return self.outcome(account, response)

    def _request_for(self, account: Account, letter: OutgoingEmail) -> tuple[str, bytes]:
        message = AnymailMessage(
            subject=letter.subject,
            body=letter.text,
            from_email=letter.from_address,
            to=[letter.to],
            cc=list(letter.cc),
            bcc=list(letter.bcc),
            reply_to=[letter.reply_to] if letter.reply_to else [],
            headers=dict(letter.headers),
            alternatives=[(letter.html, "text/html")] if letter.html else [],
            esp_extra=self.extras(letter),
        )
        backend = self.backend(account)
        request = backend.build_message_payload(message, {}).get_request_params(backend.api_url)
        return request["url"], request["data"].encode()

    def base_url(self, account: Account) -> str:
        return (account.api_url or self.api_url).rstrip("/") + "/"

    def _call(
        self,
        account: Account,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        max_bytes: int = 1 << 20,
    ) -> network.Response:
        timeout = settings.MAILWARD_PROVIDER_TIMEOUT
        # An upload gets more time, as far as the lease allows.
        upload = min(len(body or b"") / _SLOW_UPLINK, settings.MAILWARD_LEASE_SECONDS * 0.9 - timeout)
        return network.request(
            method,
            url,
            headers={"Accept": "application/json", **self.authorization(account), **headers},
            body=body,
            seconds=timeout + max(upload, 0),
            max_bytes=max_bytes,
            public_only=False,  # Only an admin can set the API URL.
        )

    def get(self, account: Account, path: str, max_bytes: int = 1 << 20) -> network.Response:
        try:
            return self._call(account, "GET", self.base_url(account) + path, {}, max_bytes=max_bytes)
        except network.Unreachable as error:
            raise ProviderError(str(error)) from None

    def said(self, account: Account, response: network.Response) -> str:
        """An answer's own words, for the timeline. A server may echo the key."""
        answer = response.json
        words = one_line(answer.get("Message") or answer.get("message"), 2000)
        words = words.replace(account.api_key, "***") if account.api_key else words
        return f"{self.name} answered HTTP {response.status}" + (f": {words[:500]}" if words else ".")

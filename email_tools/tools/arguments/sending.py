"""The arguments of the sending tools."""

import base64
import re
from contextlib import suppress
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from email_tools.outbox import attachments, delays, headers
from email_tools.outbox.compose import ALIASES
from email_tools.tools.arguments.base import Arguments, Body, Choice, Items, Line, Parsed, identifier
from integrations.lib import addresses
from integrations.lib.errors import Refusal
from integrations.lib.http import parse_json

MAX_COPIES = 50


def _recipient(text: str) -> str:
    word = text.strip().lower()
    return word if word in ALIASES else addresses.parse(text)


def _base64(text: str) -> bytes:
    if prefix := re.match(r"\s*data:[^,]{0,200};base64,", text):
        text = text[prefix.end() :]
    *lines, last = text.split() or [""]
    text = "".join([*lines, last])
    try:
        content = base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
        # Plain words decode too, into junk. They give themselves away by their lengths and their last bits.
        ending = base64.b64encode(content[len(content) // 3 * 3 :]).decode().rstrip("=")
        if any(len(line) % 4 and len(line) < 40 for line in lines) or not text.rstrip("=").endswith(
            ending[-1:]
        ):
            raise ValueError
    except ValueError:
        raise ValueError("This is not base64. Encode the file's bytes, also for a text file.") from None
    if not content:
        raise ValueError("The file is empty.")
    return content


class Recipients(Items):
    child = Parsed(_recipient)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, str):
            if len(data) > MAX_COPIES * addresses.MAX_LENGTH:
                self.fail("max_length", max_length=MAX_COPIES)
            data = addresses.split(data)
        elif isinstance(data, list):
            data = [item for item in data if item not in (None, "")]
        return super().to_internal_value(data)


class Header(Arguments):
    name = Line(max_length=76, trim_whitespace=False)
    value = Line(max_length=headers.MAX_VALUE, required=False, trim_whitespace=False)

    def absent(self, name: str, value: Any) -> bool:
        return super().absent(name, value) and not str(value or "").strip(" \t")  # A line break is refused.

    def validate_name(self, name: str) -> str:
        if not headers.NAME.fullmatch(name := name.strip()):
            raise ValidationError(
                f"{name!r} is not a header name: use printable ASCII without space or colon."
            )
        return name


class Headers(Items):
    """An object of names and values or, for strict schemas, a list of {name, value}."""

    child = Header()

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):
            data = [{"name": name, "value": value} for name, value in data.items()]
        elif not isinstance(data, list):
            raise ValidationError('Give an object of names and values, such as {"X-Campaign": "spring"}.')
        given = super().to_internal_value(data)
        pairs = [pair for pair in given if "value" in pair or headers.RESERVED.fullmatch(pair["name"])]
        if len({pair["name"].lower() for pair in pairs}) < len(pairs):
            raise ValidationError("Give each header once.")
        return {pair["name"]: pair.get("value", "").strip() for pair in pairs}


class Attachment(Arguments):
    filename = Line(max_length=255)
    content = Parsed(_base64, required=False, help_text="The file's bytes in base64.")
    path = Line(max_length=4000, required=False, help_text="Instead of content: a public HTTPS URL.")
    content_type = Line(max_length=255, required=False, help_text="By default, from the file name.")
    content_id = Line(max_length=127, required=False, help_text="Makes it inline, for cid: in body_html.")

    def validate_filename(self, name: str) -> str:
        if not (name := re.split(r"[/\\]", name)[-1].strip()):
            raise ValidationError("Give the file's name, such as report.pdf.")
        return name

    def validate_content_type(self, value: str) -> str:
        if not re.fullmatch(r"""[\w.+-]+/[\w.+-]+( *; *[\w-]+=[\w.+"-]+)*""", value, re.ASCII):
            raise ValidationError("Give a type such as application/pdf, or leave it out.")
        kind, semicolon, parameters = value.partition(";")
        return kind.strip().lower() + semicolon + parameters

    def validate_content_id(self, value: str) -> str:
        if not re.fullmatch(r"[\w.+@$=-]+", bare := value.removeprefix("cid:").strip("<>"), re.ASCII):
            raise ValidationError("Use only letters, digits and . _ - + @")
        return bare

    def validate(self, values: dict[str, Any]) -> attachments.Given:
        if ("content" in values) == ("path" in values):
            raise ValidationError({"arguments": "Give exactly one of content (base64) and path (a URL)."})
        defaults = {"content_type": attachments.guess_type(values["filename"]), "content_id": ""}
        return attachments.Given(**{**defaults, **values})


class SendEmail(Arguments):
    to = Parsed(_recipient, help_text='One address, or the word "owner" or "subscriber".')
    cc = Recipients(required=False, max_length=MAX_COPIES)
    bcc = Recipients(required=False, max_length=MAX_COPIES)
    subject = Line(max_length=200)
    body_text = Body(max_length=50_000, help_text="The mail as plain text.")
    body_html = Body(max_length=200_000, required=False, help_text="The same as HTML.")
    reply_to = Parsed(_recipient, required=False, help_text="One address for answers.")
    headers = Headers(required=False, max_length=headers.MAX_HEADERS, help_text="Extra mail headers.")
    scheduled_at = Parsed(
        delays.parse_time, required=False, help_text="When to send, in ISO 8601 (UTC without an offset)."
    )
    send_in = Parsed(
        delays.parse_delay, required=False, help_text="A delay before sending, such as 30s, 5m, 1h, 2d, 1w."
    )
    attachments = Items(child=Attachment(), required=False, max_length=attachments.MAX_FILES)
    in_reply_to_inbound_id = identifier("The id of the received mail that this answers.", required=False)
    idempotency_key = Line(max_length=256, required=False, help_text="A repeat with this key sends nothing.")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if "scheduled_at" in values and "send_in" in values:
            raise ValidationError(dict.fromkeys(["send_in", "scheduled_at"], "Give only one of these two."))
        return values


class SentMail(Arguments):
    message_id = identifier("From send_email.")


class ToolArguments(serializers.Field[Any, Any, Any, Any]):
    """Another tool's arguments, which that tool's serializer reads."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, str):  # Models often write a nested object as a string of JSON.
            with suppress(Refusal):
                data = parse_json(data)
        if not isinstance(data, dict):
            raise ValidationError("This must be a JSON object.")
        return data


class ConfirmAction(Arguments):
    tool = Choice(["send_email", "cancel_email"])
    arguments = ToolArguments(help_text="That tool's arguments.")


class CommitAction(Arguments):
    action_id = identifier("From confirm_action.")

"""Fields for the arguments that sending tools share: recipients, headers and attachments."""

import base64
import re
from contextlib import suppress
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from email_tools.outbox import attachments, delays, headers
from email_tools.outbox.compose import ALIASES
from email_tools.outbox.reply_recipients import MAX_ADDRESSES
from email_tools.outbox.stored_files import FileId
from email_tools.tools.arguments.base import Arguments, Items, Line, Parsed, decode_json, identifier, single
from integrations.lib import addresses
from integrations.lib.times import parse_iso

# The most characters in body_text and in body_html.
MAX_TEXT = 50_000
MAX_HTML = 200_000


def parse_recipient(text: str) -> str:
    """Return a normalised address, or the word "owner" or "subscriber"."""
    word = text.strip().lower()
    return word if word in ALIASES else addresses.parse(text)


def _decode_base64(text: str) -> bytes:
    """Decode standard or URL-safe base64, with or without padding, line breaks or a `data:` prefix."""
    if prefix := re.match(r"\s*data:[^,]{0,200};base64,", text):
        text = text[prefix.end() :]
    *lines, last = text.split() or [""]
    text = "".join([*lines, last])
    try:
        content = base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
        # A model may put plain words here, and those often decode too, into junk. Two things give them away:
        # short "lines" whose length is not a multiple of four, and a last character that no encoder writes.
        has_words = any(len(line) % 4 and len(line) < 40 for line in lines)
        ending = base64.b64encode(content[len(content) // 3 * 3 :]).decode().rstrip("=")
        if has_words or not text.rstrip("=").endswith(ending[-1:]):
            raise ValueError
    except ValueError:
        raise ValueError("This is not base64. Encode the file's bytes, also for a text file.") from None
    if not content:
        raise ValueError("The file is empty.")
    return content


def split_recipients(text: str) -> list[str]:
    """Split a list of addresses, but not at a comma in a display name, as in `Doe, Jane <j@example.org>`."""
    found: list[str] = []
    for line in text.splitlines():
        pieces = addresses.split(line)
        if not any(piece.lower() in ALIASES for piece in pieces):
            with suppress(addresses.BadAddress):
                found.append(addresses.parse(line))
                continue
        start_of_name: list[str] = []
        for piece in pieces:
            if "<" in piece:
                found.append(", ".join([*start_of_name, piece]))
            elif "@" in piece or piece.lower() in ALIASES:
                found += [*start_of_name, piece]  # What belongs to no address is kept, to be refused.
            else:
                start_of_name.append(piece)
                continue
            start_of_name = []
        found += start_of_name
    return found


class Recipients(Items):
    """A list of addresses, or one string of them separated by commas."""

    child = Parsed(parse_recipient)

    def to_internal_value(self, data: Any) -> Any:
        data = decode_json(data)
        if isinstance(data, str):
            if len(data) > MAX_ADDRESSES * addresses.MAX_LENGTH or data.count("@") > 2 * MAX_ADDRESSES:
                self.fail("max_length", max_length=MAX_ADDRESSES)
            data = split_recipients(data)
        elif isinstance(data, list):
            data = [item for item in data if item not in (None, "")]
        return super().to_internal_value(data)


class ToRecipients(Recipients):
    """The `to` argument, which needs at least one address. Its schema allows both a string and a list."""

    def __init__(self) -> None:
        help_text = 'Addresses, or the word "owner" or "subscriber".'
        super().__init__(allow_empty=False, max_length=MAX_ADDRESSES, help_text=help_text)

    def to_internal_value(self, data: Any) -> Any:
        data = decode_json(single(data) or [])
        if isinstance(data, str) and len(data.strip().splitlines()) > 1:
            raise ValidationError("This must be one line. Separate addresses with commas.")
        return super().to_internal_value(data)


class Header(Arguments):
    name = Line(max_length=76, trim_whitespace=False)
    value = Line(max_length=headers.MAX_VALUE, required=False, trim_whitespace=False)

    def is_absent(self, name: str, value: Any) -> bool:
        # A value that is only a line break must be refused, so it does not count as blank.
        return super().is_absent(name, value) and not str(value or "").strip(" \t")

    def validate_name(self, name: str) -> str:
        if not headers.NAME.fullmatch(name := name.strip()):
            raise ValidationError(
                f"{name!r} is not a header name: use printable ASCII without space or colon."
            )
        return name


class Headers(Items):
    """An object of names and values or, for strict schemas, a list of {name, value}.

    Outside a list, {"name": ..., "value": ...} is an object like any other, and so gives two headers.
    """

    child = Header()

    def to_internal_value(self, data: Any) -> Any:
        data = decode_json(data)
        if isinstance(data, list) and len(data) == 1 and isinstance(data[0], dict):
            # A list of one object of names and values stands for that object.
            data = data if data[0].keys() & {"name", "value"} else data[0]
        if isinstance(data, dict):
            data = [{"name": name, "value": value} for name, value in data.items()]
        elif not isinstance(data, list):
            raise ValidationError('Give an object of names and values, such as {"X-Campaign": "spring"}.')
        given = super().to_internal_value(data)
        # A header without a value is dropped. A reserved one is kept, so that it is refused later.
        pairs = [pair for pair in given if "value" in pair or headers.RESERVED.fullmatch(pair["name"])]
        if len({pair["name"].lower() for pair in pairs}) < len(pairs):
            raise ValidationError("Give each header once.")
        return {pair["name"]: pair.get("value", "").strip() for pair in pairs}


class Attachment(Arguments):
    """A file to send, given as base64, as a URL, or as the id of a received file."""

    id = identifier("A received attachment's id. Needs no other field.", required=False)
    filename = Line(max_length=255, required=False)
    content = Parsed(_decode_base64, required=False, help_text="The file's bytes in base64.")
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

    def validate(self, values: dict[str, Any]) -> attachments.Given | FileId:
        if len(values.keys() & {"content", "path", "id"}) != 1:
            raise ValidationError(
                {"arguments": "Give exactly one of content (base64), path (a URL) and id (a received file)."}
            )
        if "id" in values:
            return FileId(**{**values, "id": values["id"].lower()})
        if "filename" not in values:
            raise ValidationError({"filename": "This field is required."})
        defaults = {"content_type": attachments.guess_type(values["filename"]), "content_id": ""}
        return attachments.Given(**{**defaults, **values})


class SchedulableArguments(Arguments):
    """The base class for the arguments of a tool that has `scheduled_at` and `send_in`."""

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if "scheduled_at" in values and "send_in" in values:
            raise ValidationError(dict.fromkeys(["send_in", "scheduled_at"], "Give only one of these two."))
        return values


def scheduled_at_field() -> Parsed:
    return Parsed(parse_iso, required=False, help_text="When to send, in ISO 8601 (UTC without an offset).")


def send_in_field() -> Parsed:
    return Parsed(delays.parse_delay, required=False, help_text="A delay, such as 30s, 5m, 1h, 2d, 1w.")


def attachments_field() -> Items:
    return Items(child=Attachment(), required=False, max_length=attachments.MAX_FILES)


def idempotency_key_field() -> Line:
    return Line(max_length=256, required=False, help_text="A repeat with this key sends nothing.")


def draft_flag() -> serializers.BooleanField:
    """The `draft` argument, which every sending tool has. `compose.build_request` reads it."""
    return serializers.BooleanField(
        required=False, help_text="Only store it, for a person to review and send."
    )

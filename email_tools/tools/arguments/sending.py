"""Fields for the arguments that sending tools share: recipients, headers and attachments."""

import base64
import re
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from email_tools.outbox import attachments, headers
from email_tools.outbox.compose import ALIASES
from email_tools.tools.arguments.base import Arguments, Items, Line, Parsed, decode_json
from integrations.lib import addresses

MAX_COPIES = 50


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


class Recipients(Items):
    """A list of addresses, or one string of them separated by commas."""

    child = Parsed(parse_recipient)

    def to_internal_value(self, data: Any) -> Any:
        data = decode_json(data)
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
    """An object of names and values or, for strict schemas, a list of {name, value} or just one of those."""

    child = Header()

    def to_internal_value(self, data: Any) -> Any:
        data = decode_json(data)
        if isinstance(data, list) and len(data) == 1 and isinstance(data[0], dict):
            # A list of one object of names and values stands for that object.
            data = data if data[0].keys() & {"name", "value"} else data[0]
        if isinstance(data, dict) and data.keys() == {"name", "value"}:
            data = [data]
        elif isinstance(data, dict):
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
    """A file to send, given either as base64 or as a URL."""

    filename = Line(max_length=255)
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

    def validate(self, values: dict[str, Any]) -> attachments.Given:
        if ("content" in values) == ("path" in values):
            raise ValidationError({"arguments": "Give exactly one of content (base64) and path (a URL)."})
        defaults = {"content_type": attachments.guess_type(values["filename"]), "content_id": ""}
        return attachments.Given(**{**defaults, **values})


def draft_flag() -> serializers.BooleanField:
    """The `draft` argument, which every sending tool has. `compose.build_request` reads it."""
    return serializers.BooleanField(
        required=False, help_text="Only store it, for a person to review and send."
    )

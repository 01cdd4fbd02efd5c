"""Which parts of a mail are its body, and which are attachments."""

import re
from dataclasses import dataclass, field

from inboxes.mime import html
from inboxes.mime.parts import Part

_TEXT = ("text/plain", "text/html")
_REPORTS = ("message/delivery-status", "message/global-delivery-status", "message/disposition-notification")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_MARKUP = re.compile(r"\s*<(?:!doctype|html|head|body|div|table|p|meta|style)\b", re.IGNORECASE)
# How a plain part says that the mail is elsewhere, in the main European languages.
_EXCUSE = re.compile(
    r"(?:mail|client|reader|viewer|program|message|nachricht|mensaje|messaggio|bericht|view|enable|support)"
    r".{0,80}\b(?:html|mime|browser|navigateur|navegador)\b"
    r"|\bhtml\b.{0,40}(?:mail|client|reader|viewer|program|format|only|capable|compatible|fähig)"
    r"|(?:no|not) (?:plain.?)?text (?:version|part|content)|text version (?:is )?not|view (?:it|this).{0,20} online",
    re.IGNORECASE | re.DOTALL,
)
_FLOWED_CHARACTERS = 2_000_000


@dataclass
class Layout:
    shown: list[Part] = field(default_factory=list)
    # The HTML parts, whether or not the text is taken from them.
    html: list[Part] = field(default_factory=list)
    files: list[Part] = field(default_factory=list)
    _converted: dict[Part, str] = field(default_factory=dict)

    def text(self, parts: list[Part] | None = None) -> str:
        pieces = (self._text_of(part) for part in (self.shown if parts is None else parts))
        return "\n\n".join(filter(None, (piece.strip("\n").rstrip() for piece in pieces)))

    def _text_of(self, part: Part) -> str:
        if part not in self._converted:
            self._converted[part] = text_of(part)
        return self._converted[part]

    def add(self, part: Part) -> list[Part]:
        """Sort a part and all under it. Return those to show, in order."""
        if part.type == "multipart/alternative":
            return self._best([shown for child in part.children if (shown := self.add(child))])
        if part.type == "multipart/related":
            start = part.parameters.get("start")
            named = [child for child in part.children if child.header("content-id") == start]
            root = (named or [child for child in part.children if _may_be_root(child)] or part.children)[0]
            self.files += [
                leaf for c in part.children if c is not root for leaf in c.walk() if not leaf.children
            ]
            return self.add(root)
        if part.children:
            signed = part.type == "multipart/signed"
            children = [child for child in part.children if not (signed and child.type in _SIGNATURES)]
            return [shown for child in children for shown in self.add(child)]
        if part.type in _REPORTS or (
            part.type in _TEXT and not part.filename and part.disposition != "attachment"
        ):
            self.html += [part] if part.type == "text/html" else []
            return [part]
        self.files.append(part)
        return []

    def _best(self, versions: list[list[Part]]) -> list[Part]:
        rich = [version for version in versions if any(part.type == "text/html" for part in version)]
        plain = [version for version in versions if version not in rich]
        if not rich or not plain:
            return next((version for version in reversed(versions) if self.text(version).strip()), [])
        text = self.text(plain[0]).strip()
        excuse = not text or _MARKUP.match(text) or (len(text) < 1000 and _EXCUSE.search(text[:300]))
        # Converting HTML is the slow step, so a plain part of a fair size is believed.
        if not excuse and len(text) > 300:
            return plain[0]
        converted = self.text(rich[-1])
        far_shorter = len(converted.split()) > 3 * len(text.split()) + 3
        return rich[-1] if converted and (excuse or far_shorter) else plain[0]


def _may_be_root(part: Part) -> bool:
    return part.type in _TEXT or bool(part.children)


def layout(root: Part) -> Layout:
    found = Layout()
    found.shown = found.add(root)
    if not found.shown:  # Some mailers give the body a file name.
        named = [part for part in found.files if part.type in _TEXT and part.disposition != "attachment"]
        found.shown = named[:1]
        found.html += [part for part in found.shown if part.type == "text/html"]
        found.files = [part for part in found.files if part not in found.shown]
    found.files.sort(key=lambda part: part.number)
    return found


def text_of(part: Part) -> str:
    if part.type == "text/html":
        return html.to_text(part.text)
    if part.parameters.get("format", "").lower() == "flowed" and len(part.text) < _FLOWED_CHARACTERS:
        return _unflow(part.text, delete_space=part.parameters.get("delsp", "").lower() == "yes")
    return part.text


def _unflow(text: str, *, delete_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces, open_depth = [], None
    for line in text.split("\n"):
        content = line.lstrip(">")
        depth, content = len(line) - len(content), content.removeprefix(" ")
        if depth != open_depth or content == "-- ":
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        soft = content.endswith(" ") and content != "-- "
        pieces.append(content[:-1] if soft and delete_space else content)
        open_depth = depth if soft else None
    return "".join(pieces)[1:]

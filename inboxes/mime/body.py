"""Which parts of a mail are its body, and which are attachments."""

import re
from dataclasses import dataclass, field

from inboxes.mime import formats
from inboxes.mime.parts import Part

_TEXT = ("text/plain", "text/html", "text/enriched", "text/richtext")
_REPORTS = ("message/delivery-status", "message/global-delivery-status", "message/disposition-notification")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
# The parts of each kind of multipart that no mail client lists.
_MACHINERY = {
    "multipart/signed": _SIGNATURES,
    "multipart/encrypted": ("application/pgp-encrypted",),
    "multipart/appledouble": ("application/applefile",),
    "multipart/alternative": ("text/x-amp-html", "text/watch-html"),
}
_MARKUP = re.compile(
    r"\s*+<(?:!doctype|html|head|body|div|table|p|meta|style)\b|(?s:.{0,500}?)(?:<br ?/?>|</\w+>|&nbsp;"
    r"|\{\s*+[a-z-]++ ?:[^{}]{1,200};)",
    re.IGNORECASE,
)
# How a plain part says that the mail is elsewhere, in the main European languages.
_EXCUSE = re.compile(
    r"(?:mail|client|reader|viewer|program|message|nachricht|mensaje|messaggio|bericht|view|enable|support)"
    r".{0,80}\b(?:html|mime|browser|navigateur|navegador)\b"
    r"|\bhtml\b.{0,40}(?:mail|client|reader|viewer|program|format|only|capable|compatible|fähig)"
    r"|(?:no|not) (?:plain.?)?text (?:version|part|content)"
    r"|text version (?:is )?not|view (?:it|this).{0,20} online",
    re.IGNORECASE | re.DOTALL,
)
_PLACEHOLDER = re.compile(
    r"[\W_]*+(?:null|none|undefined|empty|n/a|(?:plain )?text(?: body)?)?[\W_]*+", re.IGNORECASE
)
# Converting HTML is the slow step, so a plain part of this many words is believed.
_FAIR_WORDS = 100
# The characters of HTML and other formats that are converted in one mail, however many parts hold them.
_MAX_CONVERTED = 2_500_000
_LEFT_OUT = "[A part of this mail is not shown, as the mail is too long.]"


@dataclass
class Layout:
    shown: list[Part] = field(default_factory=list)
    # The HTML parts, whether or not the text is taken from them.
    html: list[Part] = field(default_factory=list)
    files: list[Part] = field(default_factory=list)
    _texts: dict[Part, str] = field(default_factory=dict)
    _converted: int = 0

    def text(self, parts: list[Part] | None = None) -> str:
        return "\n\n".join(filter(None, map(self._text_of, self.shown if parts is None else parts)))

    def _text_of(self, part: Part) -> str:
        if part not in self._texts:
            if self._converted <= _MAX_CONVERTED:
                text = formats.text_of(part)
            else:
                text = _LEFT_OUT if part.type == "text/html" else part.text
            self._converted += 0 if text is part.text else len(part.text)
            self._texts[part] = text.strip("\n").rstrip()
        return self._texts[part]

    def add(self, part: Part, *, is_body: bool = False) -> list[Part]:
        """Sort a part and all under it. Return those to show, in order.

        `is_body` says that it stands where a body does, so that a file name does not make it a file.
        """
        children = [child for child in part.children if child.type not in _MACHINERY.get(part.type, ())]
        if not children:
            return self._add_leaf(part, is_body)
        if part.type == "multipart/alternative":
            return self._best([shown for child in children if (shown := self.add(child, is_body=True))])
        if part.type == "multipart/related":
            return self._related(part, children)
        first, *others = children
        # Mutt and others name the body after its file, and a list then adds a footer with no name.
        shown = self.add(first, is_body=first.disposition == "inline" and (is_body or part.number == 0))
        return shown + [one for child in others for one in self.add(child)]

    def _add_leaf(self, part: Part, is_body: bool) -> list[Part]:
        if part.type in _REPORTS or (_may_be_shown(part) and (is_body or not part.filename)):
            self.html += [part] if part.type == "text/html" else []
            return [part]
        self.files += [leaf for leaf in part.walk() if not leaf.children]
        return []

    def _related(self, part: Part, children: list[Part]) -> list[Part]:
        """The root, and any other text that nothing can refer to."""
        start = part.parameters.get("start", "").strip("<>")
        texts = [child for child in children if child.type in _TEXT or child.children]
        named = [child for child in texts if start and child.header("content-id").strip("<>") == start]
        root, shown = (named or texts or children)[0], []
        for child in children:
            if (
                child is root
                or child.children
                or not (child.header("content-id") or child.header("content-location"))
            ):
                shown += self.add(child, is_body=child is root)
            else:
                self.files.append(child)
        return shown

    def _best(self, versions: list[list[Part]]) -> list[Part]:
        rich = self._joined([one for one in versions if any(part.type == "text/html" for part in one)])
        plain = self._joined([one for one in versions if all(part.type != "text/html" for part in one)])
        if not rich or not plain:
            return rich or plain
        text = "\n".join(self._text_of(part)[:3000] for part in plain[:10]).strip()
        words = sum("://" not in word for word in text.split())
        excuse = (
            _MARKUP.match(text)
            or _PLACEHOLDER.fullmatch(text)
            or (words < _FAIR_WORDS and _EXCUSE.search(text[:300]))
        )
        if not excuse and (words >= _FAIR_WORDS or sum(len(part.text) for part in rich) < 3 * len(text)):
            return plain
        converted = self.text(rich)
        far_shorter = len(converted[:20_000].split()) > 3 * words + 3
        return rich if converted and (excuse or far_shorter) else plain

    def _joined(self, versions: list[list[Part]]) -> list[Part]:
        """Versions of one type are not alternatives but pieces, unless they say the same."""
        if len(versions) < 2:
            return versions[0] if versions else []
        parts = [part for version in versions for part in version]
        usual = [part for part in parts if part.type in ("text/plain", "text/html") and self._text_of(part)]
        return list({self._text_of(part): part for part in usual or parts}.values())


def _may_be_shown(part: Part) -> bool:
    return part.type in _TEXT and part.disposition != "attachment"


def layout(root: Part) -> Layout:
    found = Layout()
    found.shown = found.add(root)
    if not found.shown:  # Some mailers give the body a file name, or a type of their own.
        texts = [part for part in found.files if part.disposition != "attachment" and part.type in _TEXT]
        texts += [part for part in found.files if part.type.endswith("markdown") and not part.filename]
        found.shown = texts[:1]
        found.html += [part for part in found.shown if part.type == "text/html"]
        found.files = [part for part in found.files if part not in found.shown]
    invitations = [part for part in found.files if part.type == "text/calendar"]
    if invitations and not found.text():
        found.shown = invitations[:1]
    found.files.sort(key=lambda part: part.number)
    return found

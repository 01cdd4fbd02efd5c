"""Decides which parts of a mail are its body, and which are attachments."""

import re
from dataclasses import dataclass, field

from inboxes.mime import alternatives, containers, formats
from inboxes.mime.html import Document, convert
from inboxes.mime.parts import Part

_TEXT_TYPES = ("text/plain", "text/html", "text/enriched", "text/richtext")
_REPORT_TYPES = (
    "message/delivery-status",
    "message/global-delivery-status",
    "message/disposition-notification",
)
_SIGNATURE_TYPES = (
    "application/pkcs7-signature",
    "application/x-pkcs7-signature",
    "application/pgp-signature",
)
# For each kind of multipart, the types of children that mail clients neither show nor list as attachments.
_HIDDEN_CHILD_TYPES = {
    "multipart/signed": _SIGNATURE_TYPES,
    "multipart/encrypted": ("application/pgp-encrypted",),
    "multipart/appledouble": ("application/applefile",),
    "multipart/alternative": ("text/x-amp-html", "text/watch-html"),
}
# A "plain" part that is really HTML or CSS. It starts with a tag, or its first 500 characters hold a <br>,
# a closing tag, an &nbsp; or a CSS declaration.
_MARKUP = re.compile(
    r"\s*+<(?:!doctype|html|head|body|div|table|p|meta|style)\b|(?s:.{0,500}?)(?:<br ?/?>|</\w+>|&nbsp;"
    r"|\{\s*+[a-z-]++ ?:[^{}]{1,200};)",
    re.IGNORECASE,
)
# A plain part that only tells the reader to look at the HTML, in the main European languages.
_SEE_HTML_NOTE = re.compile(
    # "Your mail client cannot show HTML", "View this in your browser"
    r"(?:mail|client|reader|viewer|program|message|nachricht|mensaje|messaggio|bericht|view|enable|support)"
    r".{0,80}\b(?:html|mime|browser|navigateur|navegador)\b"
    # "Use an HTML-capable reader"
    r"|\bhtml\b.{0,40}(?:mail|client|reader|viewer|program|format|only|capable|compatible|fähig)"
    # "No text version", "The text version is not available", "View it online"
    r"|(?:no|not) (?:plain.?)?text (?:version|part|content)"
    r"|text version (?:is )?not|view (?:it|this).{0,20} online",
    re.IGNORECASE | re.DOTALL,
)
# A plain part that a template left unfilled: only punctuation, or a word such as "null".
_PLACEHOLDER = re.compile(
    r"[\W_]*+(?:null|none|undefined|empty|n/a|(?:plain )?text(?: body)?)?[\W_]*+", re.IGNORECASE
)
# Converting HTML is slow, so a plain part with this many words is used without comparing it to the HTML.
_TRUSTED_WORD_COUNT = 100
# How many characters of HTML and other formats are converted for one mail, over all its parts.
_MAX_CONVERTED = 2_500_000
# How many winmail.dat files and texts with uuencoded files are unpacked for one mail.
_MAX_CONTAINERS = 4
# How many plain versions in one mail are searched for the links and tables of their HTML.
_MAX_COMPARISONS = 10
_LEFT_OUT = "[A part of this mail is not shown, as the mail is too long.]"


@dataclass
class MailBody:
    """A mail's parts, sorted into those that are shown as its body and those that are attachments."""

    shown: list[Part] = field(default_factory=list)
    # The HTML parts, whether or not the text is taken from them.
    html: list[Part] = field(default_factory=list)
    attachments: list[Part] = field(default_factory=list)
    # The HTML versions from which links may have been added to a plain version.
    link_sources: list[Document] = field(default_factory=list)
    # The text of each part that was already converted, and how much of _MAX_CONVERTED that used up.
    _texts: dict[Part, str] = field(default_factory=dict)
    _converted: int = 0
    _documents: dict[Part, Document] = field(default_factory=dict)
    _containers_opened: int = 0
    _versions_compared: int = 0

    def text(self) -> str:
        """Return the text of the body, with a blank line between its parts."""
        return self._joined_text(self.shown)

    def _joined_text(self, parts: list[Part]) -> str:
        texts = [self._text_of(part) for part in parts]
        return "\n\n".join(text for text in texts if text)

    def _text_of(self, part: Part) -> str:
        if part not in self._texts:
            if self._converted > _MAX_CONVERTED:
                text = _LEFT_OUT if part.type == "text/html" else part.text
            elif part.type == "text/html":
                self._documents[part] = convert(part.text)
                text = self._documents[part].text
            else:
                text = formats.text_of(part)
            if text is not part.text:  # Plain text needs no conversion, and does not count.
                self._converted += len(part.text)
            self._texts[part] = text.strip("\n").rstrip()
        return self._texts[part]

    def add(self, part: Part, *, is_body: bool = False) -> list[Part]:
        """Sort a part and its descendants, and return those to show, in order.

        `is_body` means that the part stands where a body is expected. It is then shown even if it has
        a file name.
        """
        hidden_types = _HIDDEN_CHILD_TYPES.get(part.type, ())
        children = [child for child in part.children if child.type not in hidden_types]
        if not children:
            return self._add_leaf(part, is_body)
        if part.type == "multipart/alternative":
            versions = [self.add(child, is_body=True) for child in children]
            return self._choose_alternative([version for version in versions if version])
        if part.type == "multipart/related":
            return self._add_related(part, children)
        first, *others = children
        # Mutt and others give the body a file name. When a mailing list then adds a footer without one,
        # the first part is still the body.
        shown = self.add(first, is_body=first.disposition == "inline" and (is_body or part.number == 0))
        for child in others:
            shown += self.add(child)
        return shown

    def _add_leaf(self, part: Part, is_body: bool) -> list[Part]:
        if part.type in _REPORT_TYPES or (_may_be_shown(part) and (is_body or not part.filename)):
            if part.type == "text/html":
                self.html.append(part)
            return [self._without_uuencoded_files(part)]
        self.attachments += [leaf for leaf in part.walk() if not leaf.children]
        return []

    def _unpack(self, part: Part) -> containers.Contents | None:
        if self._containers_opened >= _MAX_CONTAINERS or not containers.may_hold_files(part):
            return None
        self._containers_opened += 1
        return containers.unpack(part)

    def _without_uuencoded_files(self, part: Part) -> Part:
        """List the files that are encoded in a text as attachments, and return the rest of the text."""
        contents = self._unpack(part) if part.type == "text/plain" else None
        if contents is None or contents.body is None:
            return part
        self.attachments += contents.files
        return contents.body

    def unpack_attachments(self) -> None:
        """Replace each winmail.dat by its files, and show its body unless the mail says the same."""
        for part in [part for part in self.attachments if containers.is_tnef(part)]:
            contents = self._unpack(part)
            if contents is None:
                continue
            if contents.complete:
                self.attachments.remove(part)
            self.attachments += contents.files
            if contents.body is None:
                continue
            is_html = contents.body.type == "text/html"
            if is_html and not self.html:
                self.html.append(contents.body)
            if not alternatives.says_the_same(self.text(), self._text_of(contents.body)):
                self.shown.append(contents.body)
            elif is_html and not _has_html(self.shown):
                self.shown = self._complete_from_html(self.shown, [contents.body])

    def _add_related(self, part: Part, children: list[Part]) -> list[Part]:
        """Sort the children of a multipart/related (RFC 2387): a root document and what it refers to.

        The root is shown. So is any other text without a Content-ID or Content-Location, because the
        root cannot refer to it.
        """
        root_id = part.parameters.get("start", "").strip("<>")
        texts = [child for child in children if child.type in _TEXT_TYPES or child.children]
        named = [child for child in texts if root_id and child.header("content-id").strip("<>") == root_id]
        root = (named or texts or children)[0]
        shown = []
        for child in children:
            can_be_referred_to = child.header("content-id") or child.header("content-location")
            if child is root or child.children or not can_be_referred_to:
                shown += self.add(child, is_body=child is root)
            else:
                self.attachments.append(child)
        return shown

    def _choose_alternative(self, versions: list[list[Part]]) -> list[Part]:
        """Choose among the versions in a multipart/alternative. Each version is a list of parts.

        Plain text is preferred, unless it is a stub or says far less than the HTML.
        """
        html = self._merge_versions([version for version in versions if _has_html(version)])
        plain = self._merge_versions([version for version in versions if not _has_html(version)])
        if not html or not plain:
            return html or plain
        sample = "\n".join(self._text_of(part)[:3000] for part in plain[:10]).strip()
        word_count = sum("://" not in word for word in sample.split())  # Links are not words.
        is_stub = (
            _MARKUP.match(sample)
            or _PLACEHOLDER.fullmatch(sample)
            or (word_count < _TRUSTED_WORD_COUNT and _SEE_HTML_NOTE.search(sample[:300]))
        )
        if not is_stub and word_count >= _TRUSTED_WORD_COUNT:
            return self._complete_from_html(plain, html)
        if not is_stub and sum(len(part.text) for part in html) < 3 * len(sample):
            return self._complete_from_html(plain, html)  # The HTML is too short to say much more.
        html_text = self._joined_text(html)
        html_says_far_more = len(html_text[:20_000].split()) > 3 * word_count + 3
        if html_text and (is_stub or html_says_far_more):
            return html
        return self._complete_from_html(plain, html)

    def _complete_from_html(self, plain: list[Part], html: list[Part]) -> list[Part]:
        """Return the plain version with the links that it lacks, or the HTML if a table needs it."""
        self._versions_compared += 1
        if self._versions_compared > _MAX_COMPARISONS:
            return plain
        text = self._joined_text(plain)
        if not any(alternatives.may_have_more(part.text, text) for part in html):
            return plain
        html_text = self._joined_text(html)
        documents = [self._documents[part] for part in html if part in self._documents]
        rows = [row for document in documents for row in document.table_rows]
        if alternatives.loses_rows(text, rows) and alternatives.says_the_same(html_text, text):
            missing = alternatives.lines_missing_from(html_text, text)
            return [*html, Part.from_text("\n".join(missing))] if missing else html
        self.link_sources += documents
        links = [link for document in documents for link in document.links]
        return [Part.from_text(alternatives.with_links(text, links))]

    def _merge_versions(self, versions: list[list[Part]]) -> list[Part]:
        """Merge "alternatives" of the same type, and drop those that repeat a text.

        Some mailers put consecutive pieces of the body side by side in a multipart/alternative.
        """
        if len(versions) < 2:
            return versions[0] if versions else []
        parts = [part for version in versions for part in version]
        # Rarer types, such as text/enriched, count only if there is nothing else.
        common = [part for part in parts if part.type in ("text/plain", "text/html") and self._text_of(part)]
        by_text = {self._text_of(part): part for part in common or parts}
        return list(by_text.values())


def _has_html(parts: list[Part]) -> bool:
    return any(part.type == "text/html" for part in parts)


def _may_be_shown(part: Part) -> bool:
    return part.type in _TEXT_TYPES and part.disposition != "attachment"


def select_body(root: Part) -> MailBody:
    """Sort all parts of a mail into its body and its attachments."""
    body = MailBody()
    body.shown = body.add(root)
    if not body.shown:  # Some mailers give the body a file name, or a type of their own.
        texts = [
            part for part in body.attachments if part.disposition != "attachment" and part.type in _TEXT_TYPES
        ]
        texts += [part for part in body.attachments if part.type.endswith("markdown") and not part.filename]
        body.shown = texts[:1]
        body.html += [part for part in body.shown if part.type == "text/html"]
        body.attachments = [part for part in body.attachments if part not in body.shown]
    body.unpack_attachments()
    body.attachments.sort(key=lambda part: part.number)
    return body

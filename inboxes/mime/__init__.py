"""The mail parser. It reads a raw mail the way a mail client would show it, with no database or network.

Start at `mail.parse`. It splits the mail into MIME parts (`parts`), reads the headers (`headers`,
`addresses`, `dates`), chooses the body and the attachments (`body`), converts the body to text (`formats`,
`html`) and removes quoted history (`replies`). `alternatives` compares the plain and HTML versions of a body,
`containers` unpacks winmail.dat and uuencoded files, and `invitations` reads calendar events. `documents`
extracts the text of an attachment on request.

Anyone can send a mail, so the work per mail is bounded. That is why the regular expressions here limit
their repeats, and use possessive quantifiers (`*+`, `++`, `{0,9}+`), which never backtrack. A group that
is repeated in this way must be atomic, as in `(?>ab?c)*+`. Python before 3.11.5, which Debian 12 has, gives
wrong matches for `(?:ab?c)*+` (CPython issue 106052).
"""

from inboxes.mime.dkim_signatures import signed_by_sender
from inboxes.mime.documents import attachment_content
from inboxes.mime.mail import (
    Attachment,
    ParsedMail,
    html_body,
    legacy_identity,
    parse,
    parse_headers,
    reply_addresses,
)
from inboxes.mime.replies import new_text

__all__ = [
    "Attachment",
    "ParsedMail",
    "attachment_content",
    "html_body",
    "legacy_identity",
    "new_text",
    "parse",
    "parse_headers",
    "reply_addresses",
    "signed_by_sender",
]

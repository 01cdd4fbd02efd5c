"""Tells what a post to a `raw` inbox holds: a mail, JSON, a form or plain text.

The body counts for more than the Content-Type, because curl calls everything a form unless told otherwise.
"""

import re

from inboxes.mime import parts

# A body may begin with a byte order mark and white space.
_LEADING = rb"(?:\xef\xbb\xbf)?\s*+"
_MAIL_START = re.compile(_LEADING + rb"(?:>?From |\w[\w.-]{0,200}[ \t]*:)")
_MBOX_START = re.compile(_LEADING + rb">?From ")
_JSON_START = re.compile(_LEADING + rb"(?:\[\s*+)?\{")
# A field name may hold spaces and accents, since not every sender encodes them.
_FORM_START = re.compile(_LEADING + rb"[^\x00-\x1f=:<]{1,200}=")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_LINE_THAT_IS_NO_HEADER = re.compile(rb"\n(?!\s|[!-9;-~]+[ \t]*:)")

# Only mail software writes these headers.
_SOFTWARE_HEADERS = {"message-id", "received", "return-path", "mime-version", "content-type"}
# The headers that a script which writes a mail by hand may be expected to use.
_USUAL_HEADER = re.compile(
    r"from|sender|to|cc|bcc|reply-to|subject|date|in-reply-to|references|auto-submitted|precedence"
    r"|importance|priority|authentication-results|(x|content|list)-.*"
)


def is_mail(body: bytes, content_type: str) -> bool:
    """Return whether the body is a mail, and not other text that happens to begin like a header.

    The parser would read `Name: Ann` and `Message: call me` as the headers of an empty mail. Nobody would
    see those words, and every later post of that shape would count as a duplicate.
    """
    if is_json(body) or not (content_type == "message/rfc822" or _MAIL_START.match(body)):
        return False
    mail = parts.read_headers(body)
    if not mail.fields:
        return False
    if mail.headers_cut or _SOFTWARE_HEADERS & mail.fields.keys():
        return True
    if "@" in mail.header("from") and mail.body.strip():
        return True
    # The parser skips a line among the headers that is not one.
    blank_line = _BLANK_LINE.search(body)
    if blank_line and _LINE_THAT_IS_NO_HEADER.search(body[: blank_line.start()].strip()):
        return False
    return all(_USUAL_HEADER.fullmatch(name) for name in mail.fields)


def is_json(body: bytes) -> bool:
    return bool(_JSON_START.match(body))


def is_form(body: bytes, content_type: str) -> bool:
    if content_type == "message/rfc822":
        return False  # A damaged mail can begin with anything, and is kept.
    return content_type == "multipart/form-data" or bool(_FORM_START.match(body))


def is_plain_text(body: bytes) -> bool:
    """Return whether the parser would take all of the body for text, and none of it for headers."""
    return not _MBOX_START.match(body) and not parts.read_headers(body).fields

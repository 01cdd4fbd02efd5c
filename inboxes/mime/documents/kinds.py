"""Decides what kind of file an attachment is.

Mailers often declare a generic or wrong type, so a file's first bytes count for more than its type or name.
"""

import codecs
import re
from enum import StrEnum

from inboxes.mime.documents.limits import Unreadable


class Kind(StrEnum):
    TEXT = "text"
    HTML = "html"
    MAIL = "mail"
    PDF = "pdf"
    # A ZIP archive. Only the converter opens it, to see whether it is a Word, Excel or PowerPoint file.
    OFFICE = "office"
    PICTURE = "picture"


_PICTURE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
_ZIP_SIGNATURE = b"PK\x03\x04"
# Microsoft's compound file format, which holds both pre-2007 documents and encrypted newer ones.
_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_TEXT_TYPES = ("application/json", "application/xml", "application/ics", "application/csv")
_TEXT_NAMES = (".txt", ".csv", ".tsv", ".ics", ".md", ".log", ".vcf", ".json", ".xml")
_GENERIC_TYPES = (
    "application/octet-stream", "binary/octet-stream", "application/binary", "application/unknown",
    "application/download", "application/x-download", "application/force-download",
    # Many exports that claim to be an Excel or Word file are CSV or HTML.
    "application/vnd.ms-excel", "application/msword",
)  # fmt: skip
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# An XML declaration and comments may come before the first tag.
_HTML_START = re.compile(
    r"(?is)(?>\s|<\?.*?\?>|<!--.*?-->)*+<(?:!doctype html|html|head|meta|style|body|table|div|p)[\s>]"
)
_MAIL_START = re.compile(rb"(?i)(?:received|return-path|delivered-to|mime-version|message-id):")


def picture_type(content: bytes) -> str:
    """Return the content type of a PNG, JPEG, GIF or WebP picture, or an empty string for anything else."""
    for content_type, signature in _PICTURE_SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            return content_type
    return ""


def detect(content: bytes, content_type: str, filename: str) -> Kind:
    """Return the file's kind, or raise Unreadable if it is none that can be read."""
    if not content and not content_type.startswith("text/"):
        raise Unreadable("This file is empty.")
    kind = _by_signature(content) or _by_label(content_type, filename.lower())
    if kind is None and content_type in _GENERIC_TYPES:
        kind = _by_text(content)
    if kind is not None:
        return kind
    if content_type in _PICTURE_SIGNATURES:
        raise Unreadable(f"This file is labelled {content_type}, but it is damaged or is not a picture.")
    if "officedocument" in content_type or filename.lower().endswith((".docx", ".xlsx", ".pptx")):
        raise Unreadable("This file is labelled as an Office file, but it is damaged or is something else.")
    raise Unreadable(
        f"A file of type {content_type} cannot be read. Text, CSV, HTML, PDF, docx, xlsx, pptx, calendar "
        "and mail files can, and so can PNG, JPEG, GIF and WebP pictures."
    )


def _by_signature(content: bytes) -> Kind | None:
    if picture_type(content) and _CONTROL_BYTE.search(content):  # A text could begin with "GIF89a" too.
        return Kind.PICTURE
    if content[:1024].lstrip().startswith(b"%PDF-"):
        return Kind.PDF
    if content.startswith(_ZIP_SIGNATURE):
        return Kind.OFFICE
    if content.startswith(_COMPOUND_FILE_SIGNATURE):
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise Unreadable("This Office file is encrypted, for example with a password.")
        raise Unreadable(
            "This file is in an old Office format (doc, xls, ppt or msg), which cannot be read. "
            "A docx, xlsx, pptx or PDF version can."
        )
    return None


def _by_label(content_type: str, filename: str) -> Kind | None:
    if content_type in ("message/rfc822", "message/global") or filename.endswith(".eml"):
        return Kind.MAIL
    if content_type == "application/pdf" or filename.endswith(".pdf"):
        return Kind.PDF
    if content_type in ("text/html", "application/xhtml+xml"):
        return Kind.HTML
    if content_type.startswith(("text/", "message/")) or content_type in _TEXT_TYPES:
        return Kind.TEXT
    return Kind.TEXT if filename.endswith(_TEXT_NAMES) else None


def _by_text(content: bytes) -> Kind | None:
    """Recognise the kinds that have no signature."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Kind.HTML if _HTML_START.match(content[:8192].decode("utf_16", "replace")) else Kind.TEXT
    if _CONTROL_BYTE.search(content, 0, 8192) or content.startswith(rb"{\rtf"):
        return None
    if _HTML_START.match(content[:8192].decode("utf_8_sig", "replace")):
        return Kind.HTML
    return Kind.MAIL if _MAIL_START.match(content) else Kind.TEXT

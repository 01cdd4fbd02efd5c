"""Finds an attachment in a raw mail, and converts it to text according to its type."""

import subprocess
import sys
import threading
from pathlib import Path

from inboxes.mime import containers, html, mail, parts
from integrations.lib.errors import UserFacingError
from integrations.lib.text import storable

PDF_SECONDS = 15
# Each PDF is read in a subprocess that may use much memory, so only two run at a time.
_pdf_readers = threading.BoundedSemaphore(2)
_TEXT_TYPES = ("application/json", "application/xml", "application/ics", "application/csv")
# The file name counts too, because Windows labels a CSV file as an Excel sheet, and many mailers label
# everything as application/octet-stream.
_TEXT_NAMES = (".txt", ".csv", ".tsv", ".ics", ".md", ".log", ".vcf", ".json", ".xml")


class Unreadable(UserFacingError):
    """No text could be extracted from the attachment. The message says why."""


def _part(raw: bytes, number: int) -> parts.Part:
    return containers.find_part(raw, number)


def attachment_content(raw: bytes, number: int) -> bytes:
    """Return the decoded bytes of the part with this number."""
    return _part(raw, number).content


def attachment_text(raw: bytes, file: mail.Attachment) -> str:
    """Return the text of an attachment of the mail `raw`. Raises Unreadable if it has none."""
    part, kind, name = _part(raw, file.part), file.content_type, file.filename.lower()
    if kind in ("message/rfc822", "message/global") or name.endswith(".eml"):
        return _mail_text(mail.parse(part.content))
    if kind == "application/pdf" or name.endswith(".pdf"):
        return storable(_pdf_text(part.content))
    if kind in ("text/html", "application/xhtml+xml"):
        return html.to_text(part.text)
    if kind.startswith(("text/", "message/")) or kind in _TEXT_TYPES or name.endswith(_TEXT_NAMES):
        return storable(part.text)
    raise Unreadable(
        f"A file of type {kind} has no text to read. Text, CSV, HTML, PDF, calendar and mail do."
    )


def _mail_text(attached: mail.ParsedMail) -> str:
    """Render an attached mail as its main headers, followed by its text."""
    head = {
        "From": f"{attached.from_name} <{attached.from_address}>".strip(),
        "To": ", ".join(attached.to),
        "Cc": ", ".join(attached.cc),
        "Date": attached.date.isoformat() if attached.date else "",
        "Subject": attached.subject,
        "Attachments": ", ".join(file.filename for file in attached.attachments),
    }
    lines = "".join(f"{name}: {value}\n" for name, value in head.items() if value)
    return f"{lines}\n{attached.text or attached.problem}"


def _pdf_text(content: bytes) -> str:
    """Extract a PDF's text in a subprocess, because even a small PDF can take unlimited time and memory."""
    if not _pdf_readers.acquire(timeout=PDF_SECONDS):
        raise Unreadable("Other PDFs are being read. Try this one again in a moment.")
    try:
        command = [sys.executable, "-I", str(Path(__file__).with_name("pdf.py"))]
        done = subprocess.run(command, input=content, capture_output=True, timeout=PDF_SECONDS, env={})
    except subprocess.TimeoutExpired:
        raise Unreadable(f"This PDF could not be read within {PDF_SECONDS} seconds.") from None
    finally:
        _pdf_readers.release()
    if done.returncode:
        raise Unreadable("This PDF is damaged, locked with a password, or too complex to read.")
    if not (text := done.stdout.decode().strip()):
        raise Unreadable("This PDF holds no text. It may be a scan.")
    return text

"""Converts a PDF to text."""

import io

from pypdf import PdfReader
from pypdf.errors import DependencyError, FileNotDecryptedError, LimitReachedError

from inboxes.mime.documents.limits import Unreadable, join_within_limits


def to_text(content: bytes) -> str:
    try:
        pages = PdfReader(io.BytesIO(content)).pages
        text = join_within_limits(f"{page.extract_text()}\n" for page in pages)
    except (FileNotDecryptedError, DependencyError):
        raise Unreadable("This PDF is encrypted, for example with a password.") from None
    except LimitReachedError:
        raise Unreadable("This PDF is too large when unpacked, or too complex, to be read.") from None
    if not text:
        raise Unreadable("This PDF holds no text. It may be a scan.")
    return text

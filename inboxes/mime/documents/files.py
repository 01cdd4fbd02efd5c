"""Finds an attachment in a raw mail, and converts it to text according to its kind."""

import json
import logging
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from inboxes.mime import containers, mail
from inboxes.mime.documents import kinds, limits
from inboxes.mime.documents.kinds import Kind
from inboxes.mime.documents.limits import ConversionInterrupted, Unreadable
from integrations.lib.text import storable

logger = logging.getLogger("mailward.mime")

_CONVERTER = [sys.executable, "-m", "inboxes.mime.documents.converter"]
# The folder that holds the `inboxes` package.
_IMPORT_ROOT = Path(__file__).parents[3]


@dataclass(frozen=True)
class Picture:
    """A picture that a model can look at. Its type comes from its content, not from its label."""

    content_type: str
    content: bytes


@dataclass(frozen=True)
class Document:
    """A file that has text."""

    kind: Kind
    # For plain text and HTML, this has been converted from the file's charset to UTF-8.
    content: bytes

    @property
    def needs_converter(self) -> bool:
        return self.kind != Kind.TEXT


def attachment_content(raw: bytes, number: int) -> bytes:
    """Return the decoded bytes of the part with this number."""
    return containers.find_part(raw, number).content


def open_attachment(raw: bytes, file: mail.Attachment) -> Picture | Document:
    """Take an attachment out of the mail `raw`. Raises Unreadable if it is of a kind that cannot be read."""
    part = containers.find_part(raw, file.part)
    content = part.content
    kind = kinds.detect(content, file.content_type, file.filename)
    if kind in (Kind.TEXT, Kind.HTML):
        return Document(kind, storable(part.text).encode())
    if kind != Kind.PICTURE:
        return Document(kind, content)
    if len(content) > limits.MAX_PICTURE_BYTES:
        limit = limits.MAX_PICTURE_BYTES // limits.MIB
        raise Unreadable(f"This picture is too large to be shown: the limit is {limit} MiB.")
    return Picture(kinds.picture_type(content), content)


def document_text(document: Document) -> str:
    """Return a document's text, or raise Unreadable or ConversionInterrupted.

    Even a small file can take unlimited time and memory, so all but plain text is converted in a process
    of its own. That process gets an empty environment, because ours holds secrets.
    """
    if not document.needs_converter:
        return document.content.decode()
    try:
        done = subprocess.run(
            [*_CONVERTER, document.kind],
            input=document.content,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # The libraries' warnings can quote the file.
            timeout=limits.MAX_ELAPSED_SECONDS,
            cwd=_IMPORT_ROOT,
            env={},
        )
    except subprocess.TimeoutExpired:
        logger.warning("A conversion got too little CPU time to finish")
        raise ConversionInterrupted(
            f"This file could not be read within the time limit of {limits.MAX_ELAPSED_SECONDS} seconds."
        ) from None
    except OSError as error:
        logger.error("A converter process could not be started: %s", error)
        raise ConversionInterrupted("The conversion of this file could not be started.") from None
    if done.returncode == -signal.SIGXCPU:
        raise Unreadable(
            f"This file is too complex to be read within the time limit of {limits.MAX_CPU_SECONDS} seconds."
        )
    if done.returncode:
        logger.error("A converter process ended with status %s", done.returncode)
        raise ConversionInterrupted("The conversion of this file ended early. It may have run out of memory.")
    answer: dict[str, str] = json.loads(done.stdout)
    if "refusal" in answer:
        raise Unreadable(answer["refusal"])
    return answer["text"]

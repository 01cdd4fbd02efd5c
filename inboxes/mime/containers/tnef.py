"""Reads winmail.dat, in which Outlook and Exchange pack a mail's files and formatted text (TNEF).

A few crafted bytes can keep tnefparse busy for hours, so it runs in a subprocess with limited resources.
"""

import base64
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from inboxes.mime import charsets
from inboxes.mime.containers.contents import MAX_FILES, Contents
from inboxes.mime.parts import Part

_SIGNATURE = b"\x78\x9f\x3e\x22"
_TYPES = ("application/ms-tnef", "application/vnd.ms-tnef")
# The reader limits its own CPU time. This is far longer, so that a busy machine does not change the result.
_TIMEOUT_SECONDS = 60


def is_tnef(part: Part) -> bool:
    """Return whether the part is a winmail.dat. Gateways rename it, for example to ATT00001.dat."""
    if part.type not in _TYPES and not part.filename.lower().endswith(".dat"):
        return False
    return part.content.startswith(_SIGNATURE)


def read(content: bytes) -> Contents | None:
    """Return the files and the body, or None if the container is damaged, empty or past a limit."""
    command = [sys.executable, "-I", str(Path(__file__).with_name("tnef_reader.py")), str(MAX_FILES)]
    try:
        done = subprocess.run(
            command, input=content, capture_output=True, timeout=_TIMEOUT_SECONDS, env={}, check=True
        )
    except (subprocess.SubprocessError, OSError):
        return None
    message = json.loads(done.stdout)
    files = [
        Part.from_file(base64.b64decode(file["content"]), _text(file["name"])) for file in message["files"]
    ]
    body = Part.from_text(_text(message["body"]), message["body_type"]) if message["body"] else None
    if not files and body is None:
        return None
    return Contents(files, body, message["complete"])


def _text(value: dict[str, Any]) -> str:
    return charsets.decode(base64.b64decode(value["bytes"]), value["charset"]).rstrip("\0")

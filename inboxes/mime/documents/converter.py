"""The converter process, which `files` starts for each file.

Its argument is the file's kind. It reads the file from stdin, and writes JSON to stdout: either
`{"text": ...}` or `{"refusal": ...}`.
"""

import json
import os
import resource
import sys
from contextlib import suppress

from lxml import etree

from inboxes.mime import html, mail
from inboxes.mime.documents import limits
from inboxes.mime.documents.kinds import Kind
from integrations.lib.text import storable


def main() -> None:
    _limit_this_process()
    try:
        answer = {"text": storable(_to_text(Kind(sys.argv[1]), sys.stdin.buffer.read()))}
    except limits.Unreadable as error:
        answer = {"refusal": str(error)}
    except ImportError:
        raise  # The installation is at fault, not the file.
    except Exception as error:  # The libraries raise all kinds of errors for a damaged file.
        answer = {"refusal": _explain(error)}
    sys.stdout.buffer.write(json.dumps(answer, ensure_ascii=False).encode())


def _limit_this_process() -> None:
    os.nice(5)  # Requests and sends get the CPU first.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Each call fails if the system's own limit is lower already, and macOS has no limit on memory.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_CPU, (limits.MAX_CPU_SECONDS, limits.MAX_CPU_SECONDS + 1))
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (limits.MAX_MEMORY_BYTES, limits.MAX_MEMORY_BYTES))


def _explain(error: Exception) -> str:
    # lxml reports a failed allocation, and its own limits on size and depth, as syntax errors.
    xml_error = error.code if isinstance(error, etree.XMLSyntaxError) else None
    if xml_error == etree.ErrorTypes.ERR_RESOURCE_LIMIT or isinstance(error, RecursionError):
        return "This file is too large or too complex to be read: a part of it is past the limit."
    if xml_error == etree.ErrorTypes.ERR_NO_MEMORY or isinstance(error, MemoryError):
        limit = limits.MAX_MEMORY_BYTES // limits.MIB
        return f"This file is too large to be read within the limit of {limit} MiB of memory."
    return "This file is damaged, so it cannot be read."


def _to_text(kind: Kind, content: bytes) -> str:
    # Each library is imported only for its own kind, because importing takes longer than most files do.
    if kind == Kind.PDF:
        from inboxes.mime.documents import pdf

        return pdf.to_text(content)
    if kind == Kind.OFFICE:
        from inboxes.mime.documents import office

        return office.to_text(content)
    if kind == Kind.MAIL:
        return _mail_text(mail.parse(content))
    return html.to_text(content.decode())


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


if __name__ == "__main__":
    main()

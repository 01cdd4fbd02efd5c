"""A script that reads a winmail.dat from standard input, and writes its files and body as JSON.

`tnef` runs it in a subprocess. It imports nothing from Mailward, so that it starts quickly. It exits with an
error if the input is damaged, has more files than its argument allows, or needs too much time or memory.
"""

import base64
import json
import resource
import sys
from typing import Any

from striprtf.striprtf import rtf_to_text
from tnefparse import TNEF, properties
from tnefparse.mapi import decode_mapi

CPU_SECONDS = 3
MEMORY_BYTES = 1 << 30
# Old versions of Outlook write wrong checksums for these.
_CLASS_ATTRIBUTES = (TNEF.ATTMESSAGECLASS, TNEF.ATTORIGNINALMESSAGECLASS)


def _encode_text(text: str | bytes, charset: str | None) -> dict[str, str]:
    """Prepare a text for JSON. tnefparse decodes only some texts, and the caller decodes the others."""
    if isinstance(text, str):
        text, charset = text.encode(errors="replace"), "utf-8"
    return {"bytes": base64.b64encode(text).decode(), "charset": charset or ""}


def _body(message: TNEF) -> tuple[str | bytes, str]:
    """Return the best version of the body, and its content type."""
    if message.htmlbody:
        return message.htmlbody, "text/html"
    if message.body:
        return message.body, "text/plain"
    rtf = message.rtfbody
    return rtf_to_text(rtf.decode("cp1252", "replace"), errors="replace") if rtf else "", "text/plain"


def _attributes_by_attachment(message: TNEF) -> list[dict[int, bytes]]:
    """Return the raw attributes of each of `message.attachments`."""
    found: list[dict[int, bytes]] = []
    for attribute in message.objects:
        if attribute.name == TNEF.ATTATTACHRENDDATA:
            found.append({})
        elif attribute.level == TNEF.LVL_ATTACHMENT:
            found[-1][attribute.name] = attribute.data
    return found


def _name_and_content(attributes: dict[int, bytes], codepage: str) -> tuple[str | bytes, bytes]:
    """Read a file from its attributes.

    tnefparse's own attachments fail on names that are not UTF-8, and can lose zero bytes at the end of the
    content, which ruins Office files.
    """
    block = attributes.get(TNEF.ATTATTACHMENT, b"")
    values = {value.name: value for value in decode_mapi(block, codepage)} if block else {}
    name: str | bytes = attributes.get(TNEF.ATTATTACHTITLE, b"").rstrip(b"\0")
    if properties.MAPI_ATTACH_LONG_FILENAME in values:
        name = values[properties.MAPI_ATTACH_LONG_FILENAME].data or name
    for other_name in (properties.MAPI_ATTACH_FILENAME, properties.MAPI_DISPLAY_NAME):
        if not name and other_name in values:
            name = values[other_name].data
    content = attributes.get(TNEF.ATTATTACHDATA, b"")
    if properties.MAPI_ATTACH_DATA_OBJ in values:
        padded = values[properties.MAPI_ATTACH_DATA_OBJ].raw_data[0]
        # The true length stands before the value, which is padded to a multiple of four bytes.
        for length in range(len(padded), max(len(padded) - 4, -1), -1):
            if length.to_bytes(4, "little") + padded in block:
                content = padded[:length]
    return name, content


def _files(message: TNEF) -> list[dict[str, Any]]:
    """Return the files of a message. An attached mail becomes a file for its body, and its own files."""
    for attribute in message.objects:
        if not attribute.good_checksum and attribute.name not in _CLASS_ATTRIBUTES:
            raise ValueError("The container is damaged or cut short.")
    files = []
    for attachment, attributes in zip(message.attachments, _attributes_by_attachment(message), strict=True):
        name, content = _name_and_content(attributes, message.codepage)
        inner_files = []
        if attached_mail := getattr(attachment, "embed", None):
            body, kind = _body(attached_mail)
            content = b"\xef\xbb\xbf" + body.encode(errors="replace") if isinstance(body, str) else body
            extension = ".html" if kind == "text/html" else ".txt"
            name = (
                name + extension.encode()
                if name and isinstance(name, bytes)
                else f"{name or 'mail'}{extension}"
            )
            inner_files = _files(attached_mail)
        files.append(
            {"name": _encode_text(name, message.codepage), "content": base64.b64encode(content).decode()}
        )
        files += inner_files
    return files


def _is_mail(message: TNEF) -> bool:
    """Return False for a meeting, a task or a contact, whose fields are not read."""
    classes = [str(value.data) for value in message.msgprops if value.name == TNEF.ATTMESSAGECLASS]
    return all("note" in name.lower() for name in classes)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    message = TNEF(sys.stdin.buffer.read())
    files = _files(message)
    if len(files) > int(sys.argv[1]):
        sys.exit("Too many files.")
    complete = _is_mail(message)
    try:
        body, body_type = _body(message)
    except Exception:  # compressed_rtf raises no narrower type. The files are still worth having.
        body, body_type, complete = "", "text/plain", False
    encoded_body = _encode_text(body, message.codepage) if body else None
    json.dump(
        {"files": files, "body": encoded_body, "body_type": body_type, "complete": complete}, sys.stdout
    )


if __name__ == "__main__":
    main()

"""Turns the files of stored mail into attachments, for a forward or for an attachment given by its id."""

import re
from dataclasses import dataclass, replace

from email_tools.models import OutboundMessage
from email_tools.outbox import attachments, render
from email_tools.outbox.attachments import Given
from email_tools.threads.conversation import Mail
from inboxes import access, mime
from inboxes.access import StoredFile
from inboxes.mime import containers
from inboxes.mime.parts import Part
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal, UserFacingError
from integrations.lib.text import one_line

_UNKNOWN_TYPE = "application/octet-stream"
_CONTENT_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)
_PARAMETER_VALUE = re.compile(r"[\w.-]{1,40}", re.ASCII)


@dataclass(frozen=True)
class FileId:
    """An attachment that names a received file. The other fields, if set, replace that file's own."""

    id: str
    filename: str = ""
    content_type: str = ""
    content_id: str = ""


def resolve(caller: Caller, files: list[Given | FileId]) -> list[Given]:
    """Replace each id by its file, or raise `not_found` if the caller may not read that file's mail."""
    stored = {file: access.stored_file(caller, file.id) for file in files if isinstance(file, FileId)}
    attachments.check_size(sum(stored[file].attachment.size for file in files if isinstance(file, FileId)))
    loaded = _load(list(stored.values()))
    resolved = []
    for file in files:
        if isinstance(file, FileId):
            given = loaded[stored[file]]
            if not given.content:
                raise _unavailable(given.filename, "The file is empty.")
            filename = file.filename or given.filename
            content_type = file.content_type or _type_for(filename, given.content_type)
            file = Given(filename, content_type, file.content_id, given.content)
        resolved.append(file)
    return resolved


def all_of(mail: Mail) -> list[Given]:
    """Return all files of a mail. The caller of this function has checked that it may be read."""
    if isinstance(mail, OutboundMessage):
        files = render.attachments_of(mail)
        for file in files:
            if file.path:
                raise _unavailable(file.filename, "It has not been fetched from its URL yet.")
        return [replace(file, content_id="") for file in files]
    stored = [
        StoredFile(mail.pk, index, mime.Attachment(**file)) for index, file in enumerate(mail.attachments)
    ]
    attachments.check_size(sum(file.attachment.size for file in stored))
    return list(_load(stored).values())


def _load(files: list[StoredFile]) -> dict[StoredFile, Given]:
    """Take the files out of their mails. Each mail is read once, and only its wanted files stay in memory."""
    loaded = {}
    for message_id in {file.message_id for file in files}:
        wanted = [file for file in files if file.message_id == message_id]
        try:
            parts = containers.find_parts(access.raw_of_file(wanted[0]), [f.attachment.part for f in wanted])
        except UserFacingError as error:
            raise _unavailable(wanted[0].attachment.filename, str(error)) from None
        for file, part in zip(wanted, parts, strict=True):
            loaded[file] = _as_attachment(file.attachment, part)
    return loaded


def _as_attachment(file: mime.Attachment, part: Part) -> Given:
    filename = one_line(re.sub(r"[/\\]", "-", file.filename), 1000)[-255:] or "attachment"
    content_type = file.content_type if _CONTENT_TYPE.fullmatch(file.content_type) else _UNKNOWN_TYPE
    charset = part.parameters.get("charset", "")
    if content_type.startswith("text/") and _PARAMETER_VALUE.fullmatch(charset):
        content_type += f"; charset={charset}"
    return Given(filename, _type_for(filename, content_type), "", part.content)


def _type_for(filename: str, declared: str) -> str:
    """Prefer the type that the name implies, because Resend drops mail in which the two disagree."""
    implied = attachments.guess_type(filename)
    return declared if implied in (_UNKNOWN_TYPE, declared.partition(";")[0]) else implied


def _unavailable(filename: str, reason: str) -> Refusal:
    return Refusal(
        "attachment_unavailable",
        f"{filename} could not be attached. {reason}",
        hint="Try again later, or send the mail without its files.",
        filename=filename,
    )

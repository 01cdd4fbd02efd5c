"""The read_attachment tool, which gives the text of a received file, or the picture that it is."""

import base64
from typing import Any, NotRequired

from email_tools.tools.arguments.base import Arguments, identifier
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.reading import (
    PAGE_SIZE,
    SHORT_UNTRUSTED_WARNING,
    UNTRUSTED_WARNING,
    UntrustedResult,
    offset_field,
)
from email_tools.tools.registry import register
from email_tools.tools.results import Image
from inboxes import access, conversions
from inboxes.mime import documents
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal, UserFacingError


class ReadAttachmentArguments(Arguments):
    id = identifier("From a message's attachments.")
    offset = offset_field()


class AttachmentText(UntrustedResult):
    filename: str
    content_type: str
    text: str
    next_offset: int | None
    image: NotRequired[Image]


@register
class ReadAttachment(Tool):
    name = "read_attachment"
    title = "Read an attachment"
    description = (
        "Read an attachment: text, CSV, HTML, PDF, docx, xlsx, pptx, an invitation, a mail or a picture. "
        f"Other types are refused. {SHORT_UNTRUSTED_WARNING}"
    )
    position = 80
    arguments = ReadAttachmentArguments
    requires = Requirement.INBOX
    read_only = True
    idempotent = True

    def run(self, caller: Caller, arguments: dict[str, Any]) -> AttachmentText:
        file = access.stored_file(caller, arguments["id"])
        try:
            found = conversions.read(file, arguments["offset"], PAGE_SIZE)
        except UserFacingError as error:
            advice = "Go on without it" if isinstance(error, documents.Unreadable) else "Try again later"
            raise Refusal(
                "attachment_unavailable",
                str(error),
                hint=f"{advice}. A program can download it from /api/v1/attachments/<id>.",
                filename=file.attachment.filename,
            ) from None
        result: AttachmentText = {
            "ok": True,
            "notice": UNTRUSTED_WARNING,
            "filename": file.attachment.filename,
            "content_type": file.attachment.content_type,
            "text": "",
            "next_offset": None,
        }
        if isinstance(found, documents.Picture):
            data = base64.b64encode(found.content).decode()
            result["image"] = {"content_type": found.content_type, "data": data}
        else:
            result["text"] = found.text
            result["next_offset"] = arguments["offset"] + PAGE_SIZE if found.has_more else None
        return result

"""The read_attachment tool, which gives the text of a received file."""

from typing import Any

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
from inboxes import access, mime
from integrations.auth.credentials import Caller
from integrations.lib.db import release
from integrations.lib.errors import Refusal


class ReadAttachmentArguments(Arguments):
    id = identifier("From a message's attachments.")
    offset = offset_field()


class AttachmentText(UntrustedResult):
    filename: str
    content_type: str
    text: str
    next_offset: int | None


@register
class ReadAttachment(Tool):
    name = "read_attachment"
    title = "Read an attachment"
    description = (
        "Read an attachment as text: plain text, CSV, HTML, PDF, an invitation or an attached mail. "
        f"Other types are refused. {SHORT_UNTRUSTED_WARNING}"
    )
    position = 80
    arguments = ReadAttachmentArguments
    requires = Requirement.INBOX
    read_only = True
    idempotent = True

    def run(self, caller: Caller, arguments: dict[str, Any]) -> AttachmentText:
        raw, file = access.attachment(caller, arguments["id"])
        # Extracting the text of a PDF can be slow, so give the database connection back first.
        release()
        try:
            text = mime.attachment_text(raw, file)
        except mime.Unreadable as error:
            raise Refusal(
                "attachment_unavailable",
                str(error),
                hint="Go on without its text. A program can download it from /api/v1/attachments/<id>.",
                filename=file.filename,
            ) from None
        end = arguments["offset"] + PAGE_SIZE
        return {
            "ok": True,
            "notice": UNTRUSTED_WARNING,
            "filename": file.filename,
            "content_type": file.content_type,
            "text": text[arguments["offset"] : end],
            "next_offset": end if len(text) > end else None,
        }

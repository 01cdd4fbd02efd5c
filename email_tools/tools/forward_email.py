"""The forward_email tool, which passes a mail on with its files, in a thread of its own."""

from typing import Any

from rest_framework import serializers

from email_tools.outbox import compose, duplicates, stored_files, wording
from email_tools.outbox.reply_recipients import MAX_ADDRESSES
from email_tools.threads import thread_access
from email_tools.tools.arguments import sending
from email_tools.tools.arguments.base import Arguments, Body, identifier
from email_tools.tools.arguments.sending import Recipients, ToRecipients
from email_tools.tools.registry import register
from email_tools.tools.sending import SendingTool, latest_mail, own_words
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib.errors import invalid

# The arguments that mean the same as in send_email.
_PASSED_ON = ("to", "cc", "bcc", "draft", "idempotency_key")


class ForwardEmailArguments(Arguments):
    id = identifier("The mail to forward.")
    to = ToRecipients()
    cc = Recipients(required=False, max_length=MAX_ADDRESSES)
    bcc = Recipients(required=False, max_length=MAX_ADDRESSES)
    body_text = Body(max_length=sending.MAX_TEXT, required=False, help_text="A note above the mail.")
    include_attachments = serializers.BooleanField(default=True, help_text="Set false if a file is refused.")
    draft = sending.draft_flag()
    idempotency_key = sending.idempotency_key_field()


@register
class ForwardEmail(SendingTool):
    name = "forward_email"
    title = "Forward an email"
    description = (
        "Pass a mail on to someone else, with its text and files. "
        "This starts a new thread, and does not answer or close the original: close that with update_thread."
    )
    position = 14
    arguments = ForwardEmailArguments

    def build_request(
        self, caller: Caller, arguments: dict[str, Any], fingerprint: str
    ) -> compose.SendRequest:
        found = thread_access.resolve(caller, arguments["id"])
        fingerprint = fingerprint or duplicates.fingerprint_in_thread(caller, self.name, arguments, found)
        mail = found.mail or latest_mail(caller, found)
        caller.show([mail])
        text = wording.text_of(mail)
        if isinstance(mail, Message) and mail.problem and not text and not mail.attachments:
            raise invalid({"id": [f"There is nothing to forward. {mail.problem}"]})

        files = stored_files.all_of(mail) if arguments["include_attachments"] else []
        # Providers refuse an attachment that has no content.
        if empty := [file.filename for file in files if not file.content]:
            text += f"\n\n[Empty files that are not attached: {', '.join(empty)}]"

        fields = {name: arguments[name] for name in _PASSED_ON if name in arguments}
        fields["subject"] = wording.forward_subject(mail.subject)
        fields["body_text"] = wording.forward_text(arguments.get("body_text", ""), mail, text)
        request = compose.build_request(caller, fields, fingerprint)
        request.added_files = [file for file in files if file.content]
        request.own_words, request.copied = own_words(arguments, mail), mail
        request.pinned = {"id": str(mail.uid)}
        return request

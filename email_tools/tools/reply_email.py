"""The reply_email tool, which answers a received mail or follows up one of ours."""

from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from email_tools.models import OutboundMessage
from email_tools.outbox import compose, duplicates, reply_recipients, rsvp, wording
from email_tools.outbox.reply_recipients import MAX_ADDRESSES
from email_tools.policy.guard import reply_all
from email_tools.threads import conversation, thread_access
from email_tools.threads.conversation import Mail
from email_tools.tools.arguments import sending
from email_tools.tools.arguments.base import Body, Choice, identifier
from email_tools.tools.arguments.sending import Recipients, SchedulableArguments
from email_tools.tools.registry import register
from email_tools.tools.sending import SendingTool, latest_mail, own_words
from inboxes import access
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib.errors import invalid

# The arguments that mean the same as in send_email.
_PASSED_ON = ("body_html", "bcc", "attachments", "draft", "scheduled_at", "send_in", "idempotency_key")


class ReplyEmailArguments(SchedulableArguments):
    id = identifier("The mail to answer, or your own last mail to follow it up.")
    body_text = Body(max_length=sending.MAX_TEXT, required=False, help_text="Required, except with rsvp.")
    body_html = Body(max_length=sending.MAX_HTML, required=False)
    all = serializers.BooleanField(default=False, help_text="Cc the mail's other recipients.")
    cc = Recipients(required=False, max_length=MAX_ADDRESSES)
    bcc = Recipients(required=False, max_length=MAX_ADDRESSES)
    attachments = sending.attachments_field()
    quote = serializers.BooleanField(default=False, help_text="Quote the mail below.")
    rsvp = Choice(lambda: list(rsvp.STATUSES), required=False, help_text="Answers an invitation.")
    draft = sending.draft_flag()
    scheduled_at = sending.scheduled_at_field()
    send_in = sending.send_in_field()
    idempotency_key = sending.idempotency_key_field()

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if "body_text" not in values and "rsvp" not in values:
            raise ValidationError({"body_text": "This field is required, unless you give rsvp."})
        return super().validate(values)


@register
class ReplyEmail(SendingTool):
    name = "reply_email"
    title = "Reply to an email"
    description = (
        "Answer a mail. It goes to the mail's Reply-To or else its sender, with the subject and threading "
        "filled in. To follow up later, give your own mail's id and send_in. "
        "A mail is answered once: on thread_changed, read details.newer first. "
        "A reply that has not left is cancelled if they write again."
    )
    position = 12
    arguments = ReplyEmailArguments

    def build_request(
        self, caller: Caller, arguments: dict[str, Any], fingerprint: str
    ) -> compose.SendRequest:
        found = thread_access.resolve(caller, arguments["id"])
        fingerprint = fingerprint or duplicates.fingerprint_in_thread(caller, self.name, arguments, found)
        mail = found.mail or _mail_for_thread_id(caller, found, arguments, fingerprint)
        caller.show([mail])
        ours = _our_mail(mail)
        fields = {name: arguments[name] for name in _PASSED_ON if name in arguments}
        fields |= {"subject": wording.reply_subject(mail.subject), "body_text": arguments.get("body_text")}

        files = []
        if ours or not conversation.is_received(mail):
            if "rsvp" in arguments:
                raise invalid({"rsvp": ["That is our own mail. Give the id of the invitation."]})
            to, copied = reply_recipients.of_follow_up(caller, mail)
        else:
            assert isinstance(mail, Message)
            copied = reply_recipients.others(caller, mail) if arguments["all"] else []
            if "rsvp" in arguments:
                answer = rsvp.answer(caller, mail, arguments["rsvp"])
                to, files = [answer.organiser], [answer.file]
                fields["body_text"] = fields["body_text"] or answer.text
            else:
                to = reply_recipients.of_answer(caller, mail)
        fields |= {"to": to, "cc": _cc(to, copied, arguments)}

        if arguments["quote"]:
            bodies = wording.with_quote(fields["body_text"], fields.get("body_html", ""), mail)
            fields["body_text"], fields["body_html"] = bodies

        request = compose.build_request(caller, fields, fingerprint)
        request.message.answer_once = True
        request.added_files, request.is_rsvp = files, "rsvp" in arguments
        request.own_words, request.copied = own_words(arguments, mail), mail
        if ours:
            caller.show([ours])
            request.follows = ours
            request.followed_copy = mail if isinstance(mail, Message) else None
        elif isinstance(mail, Message):
            request.original = mail
            if conversation.is_received(mail):
                request.message.reply_all = reply_all.reachable(caller, mail, copied)
        # A thread's id, or `all`, could come to mean something else before the call is committed.
        # But it is only through `all` that a confined token may reach the others.
        keeps_all = bool(request.message.reply_all)
        request.pinned = {"id": str(mail.uid), "all": keeps_all, "cc": request.message.cc}
        return request


def _mail_for_thread_id(
    caller: Caller, found: thread_access.Resolved, arguments: dict[str, Any], fingerprint: str
) -> Mail:
    """Return the thread's newest received mail or, if it has none, our last one.

    In a repeated call the id means what it meant the first time. Otherwise newer mail, such as one that is
    no invitation, could turn the repeat into a refusal.
    """
    if first := duplicates.same_call(caller, fingerprint, arguments.get("idempotency_key", "")):
        answered = access.messages(caller).filter(pk=first.covers_up_to or 0).first()
        if answered and not first.follows_pk:
            return answered
    return latest_mail(caller, found)


def _our_mail(mail: Mail) -> OutboundMessage | None:
    """Return the sent mail that this one is, or of which it is a copy that came back."""
    if isinstance(mail, OutboundMessage):
        return mail
    if mail.copy_of is None:
        return None
    return OutboundMessage.objects.filter(uid=mail.copy_of).defer("text", "html").first()


def _cc(to: list[str], copied: list[str], arguments: dict[str, Any]) -> list[str]:
    """Add the caller's own Cc to the addresses from the mail. One that it moved to Bcc stays only there."""
    from_the_mail = [address for address in copied if address not in arguments.get("bcc", [])]
    cc = [one for one in dict.fromkeys([*from_the_mail, *arguments.get("cc", [])]) if one not in to]
    if len(cc) > MAX_ADDRESSES:
        raise invalid({"cc": [f"With the mail's own recipients, these are more than {MAX_ADDRESSES}."]})
    return cc

"""The form in which an approver changes a waiting mail."""

from typing import Any

from django import forms
from rest_framework.exceptions import ValidationError as ArgumentError
from rest_framework.fields import CharField

from email_tools.models import OutboundMessage
from email_tools.policy import approvals, edits
from email_tools.tools.arguments.base import Body
from email_tools.tools.send_email import SendEmailArguments
from integrations.lib.errors import UserFacingError


class EditForm(forms.Form):
    """Checks what was changed with the fields of `send_email`, so that the same limits apply."""

    # The version of the mail that the person opened.
    seen = forms.CharField(widget=forms.HiddenInput, required=False)
    recipients = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        required=False,
        error_messages={"invalid_choice": "%(value)s is not a recipient of this mail, and cannot be added."},
    )
    subject = forms.CharField(widget=forms.TextInput({"class": "mw-input"}))
    text = forms.CharField(widget=forms.Textarea({"class": "mw-input", "rows": 14}), strip=False)

    def __init__(self, message: OutboundMessage, data: Any = None) -> None:
        initial = {
            "seen": approvals.content_version(message),
            "recipients": message.recipients,
            "subject": message.subject,
            "text": message.text,
        }
        super().__init__(data, initial=initial)
        self.message = message
        recipients = self.fields["recipients"]
        assert isinstance(recipients, forms.MultipleChoiceField)
        recipients.choices = [(address, self._label(address)) for address in message.recipients]

    def _label(self, address: str) -> str:
        if address in self.message.to_addresses:
            return f"To: {address}"
        return f"Cc: {address}" if address in self.message.cc else f"Bcc: {address}"

    def clean_subject(self) -> str | None:
        subject = self.cleaned_data["subject"]
        if subject == self.message.subject.strip():
            return None
        return _checked(_tool_field("subject"), subject)

    def clean_text(self) -> str | None:
        text = _with_plain_line_breaks(self.cleaned_data["text"])
        if text == _with_plain_line_breaks(self.message.text):
            return None
        # A quoted or forwarded mail can be longer than the limit already, and must still be editable.
        limit = max(_tool_field("body_text").max_length or 0, len(self.message.text))
        return _checked(Body(max_length=limit), text)

    def clean(self) -> None:
        try:
            edits.require_editable(self.message, self.cleaned_data.get("seen", ""))
        except UserFacingError as error:
            raise forms.ValidationError(str(error)) from None

    def edit(self) -> edits.Edit:
        removed = set(self.message.recipients) - set(self.cleaned_data["recipients"])
        return edits.Edit(self.cleaned_data["subject"], self.cleaned_data["text"], removed)


def _tool_field(name: str) -> CharField:
    field = SendEmailArguments().fields[name]
    assert isinstance(field, CharField)
    return field


def _checked(field: CharField, value: str) -> str:
    try:
        return str(field.run_validation(value))
    except ArgumentError as error:
        raise forms.ValidationError([str(message) for message in error.detail]) from None


def _with_plain_line_breaks(text: str) -> str:
    """A browser sends every line break as CR LF, which must not count as an edit."""
    return text.replace("\r\n", "\n").replace("\r", "\n")

"""Lets a person change a mail that waits for approval.

The mail keeps its fingerprint, so the agent's repeat of its call is still recognised as a duplicate.
"""

from collections.abc import Collection
from dataclasses import dataclass

from email_tools import sent_index
from email_tools.models import OutboundMessage
from email_tools.outbox.render import build_email, files_of
from email_tools.outbox.status_updates import status_transaction
from email_tools.policy import approvals
from email_tools.threads import thread_state
from integrations.lib.errors import UserFacingError
from integrations.providers import PROVIDERS, OverLimit


@dataclass(frozen=True)
class Edit:
    """What a person wants to change. None leaves that part as it is."""

    subject: str | None = None
    text: str | None = None
    removed_recipients: Collection[str] = ()


def require_editable(message: OutboundMessage, seen: str) -> None:
    """Raise UserFacingError unless the mail still waits, and `seen` is still its `content_version`."""
    approvals.require_pending(message)
    if seen != approvals.content_version(message):
        raise UserFacingError("This mail was edited after you opened this page. Open it again.")


def apply(message: OutboundMessage, edit: Edit, *, seen: str, actor: str) -> bool:
    """Save the edit and record who made it. Return False if it changes nothing."""
    with status_transaction() as updates:
        [current] = updates.lock(OutboundMessage.objects.filter(pk=message.pk))
        require_editable(current, seen)

        changes = []
        if edit.subject is not None:
            current.subject = edit.subject
            changes.append("changed the subject")
        if edit.text is not None:
            changes.append("changed the text")
            if current.html:
                # Mail programs prefer the HTML, which still has the old wording.
                current.files.update(content_id="")  # Its inline pictures become ordinary attachments.
                changes.append("removed the HTML version")
            current.text, current.html = edit.text, ""
        removed = [address for address in current.recipients if address in edit.removed_recipients]
        if removed:
            _remove_recipients(current, removed)
            # The timeline names no address, because not every caller that reads it may see Bcc.
            changes.append(
                "removed a recipient" if len(removed) == 1 else f"removed {len(removed)} recipients"
            )
        if not changes:
            return False

        _check_provider_limits(current)
        if current.guard and (edit.subject is not None or edit.text is not None):
            # It is no longer only what the agent wrote, so the guard must count it when the agent reads it.
            current.guard = {**current.guard, "reset_id": ""}
        current.save(
            update_fields=["subject", "text", "html", "to", "more_to", "cc", "bcc", "outside", "guard"]
        )
        sent_index.update(current)
        if removed:
            thread_state.update_recipients(current)
        detail = f"A person {', '.join(changes)}."
        updates.event(current, "edited", detail, actor=actor)
        updates.log(current, "edited", actor=actor, detail=detail, removed=", ".join(removed))
    return True


def _remove_recipients(message: OutboundMessage, removed: list[str]) -> None:
    def remaining(addresses: list[str]) -> list[str]:
        return [address for address in addresses if address not in removed]

    to, cc = remaining(message.to_addresses), remaining(message.cc)
    if not to:
        # Providers need a To address. One from Bcc must not take that place, where others would see it.
        if not cc:
            raise UserFacingError(
                "Keep at least one recipient in To or Cc. To send nothing, reject the mail."
            )
        to, cc = cc[:1], cc[1:]
    message.to_addresses, message.cc = to, cc
    message.bcc, message.outside = remaining(message.bcc), remaining(message.outside)


def _check_provider_limits(message: OutboundMessage) -> None:
    try:
        PROVIDERS[message.integration.provider].check_limits(build_email(message, files_of(message)))
    except OverLimit as error:
        raise UserFacingError(str(error)) from None

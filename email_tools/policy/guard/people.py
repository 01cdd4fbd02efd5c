"""Says who was on a mail, and so may be told what is in it. Bcc never counts."""

from email_tools.models import OutboundMessage
from email_tools.policy.guard.verdict import Verdict, is_approved, lacks_approval
from inboxes.models import Message
from integrations.lib.addresses import comparable


def people_on(mail: Message | OutboundMessage) -> set[str]:
    """Return the mail's From, Reply-To, To and Cc addresses."""
    if isinstance(mail, OutboundMessage):
        return _people_on_agents_mail(mail)
    named = [mail.sender, mail.reply_to, *(mail.more_reply_to or []), *mail.to, *mail.cc]
    return {comparable(address) for address in named if address}


def _people_on_agents_mail(mail: OutboundMessage) -> set[str]:
    """Count only the addresses that the guard or a person has let through.

    Otherwise a hijacked agent could write a secret to a stranger, have that mail held, and later read it
    back as a mail that the stranger was on.
    """
    named = {mail.sender, mail.reply_to, *mail.to_addresses, *mail.cc} - {""}
    if is_approved(mail):
        return named
    verdict = Verdict.from_json(mail.guard)
    if verdict is None:
        return set() if lacks_approval(mail) else named
    # The rule for recipients does not look at From, so it counts only if it was in the audience.
    return named - set(verdict.recipients) - ({mail.sender} & set(verdict.outside))

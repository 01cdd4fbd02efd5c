"""Who may be mailed. The same rules run when a mail is accepted and when it leaves."""

from collections.abc import Collection, Iterable

from email_tools.models import OutboundMessage
from integrations.lib.addresses import matches
from integrations.lib.db import column, placeholders
from integrations.lib.errors import Refusal
from integrations.models import Approval, Integration


def within_reach(message: OutboundMessage, address: str) -> bool:
    """Rule 1: the owner, the subscriber, or the agent's allowlist."""
    if address == message.agent.owner_email:
        return True
    if message.owner_only or message.notice:
        return False
    return address == message.subscriber or (
        not message.confined and matches(address, message.agent.allowlist)
    )


def account_allows(integration: Integration, address: str) -> bool:
    """Rule 2: the integration's allowlist, if it has one, binds everyone."""
    return not integration.allowlist or matches(address, integration.allowlist)


def suppressed(addresses: Iterable[str]) -> set[str]:
    """For rule 3: those that bounced hard or complained."""
    asked = set(addresses)
    return set(
        column(
            f"SELECT address FROM email_tools_suppression WHERE address IN ({placeholders(asked)})", *asked
        )
    )


def needing_approval(message: OutboundMessage) -> list[str]:
    """The recipients whom a person may let through, though rule 1 refuses them."""
    if message.agent.approval != Approval.OUTSIDE_ALLOWLIST or message.confined:
        return []
    return [address for address in message.recipients if not within_reach(message, address)]


def check(message: OutboundMessage, suppressions: Collection[str]) -> None:
    """One recipient that fails a rule refuses the whole mail."""
    rejected = [address for address in message.recipients if not _allowed(message, address)]
    if rejected:
        raise _not_allowed(message, rejected, suppressions)
    if blocked := [address for address in message.recipients if address in suppressions]:
        raise Refusal(
            "recipient_suppressed",
            f"Mail to {', '.join(blocked)} is suppressed after a hard bounce or a complaint.",
            hint="Leave these addresses out. Only an admin can clear a suppression.",
            suppressed=blocked,
        )


def _allowed(message: OutboundMessage, address: str) -> bool:
    reached = within_reach(message, address) or address in message.outside
    return reached and account_allows(message.integration, address)


def _not_allowed(message: OutboundMessage, rejected: list[str], suppressions: Collection[str]) -> Refusal:
    known = [message.agent.owner_email, message.subscriber]
    owner, subscriber = (bool(one) and one not in suppressions and _allowed(message, one) for one in known)
    entries = [] if message.confined else message.agent.allowlist
    choices = [
        *(['"owner"'] if owner else []),
        *(['"subscriber"'] if subscriber else []),
        *(["those in `extra_allowlist_entries`"] if entries else []),
    ]
    hint = f"You may mail {', '.join(choices)}." if choices else "You can mail nobody at present."
    if not all(account_allows(message.integration, address) for address in rejected):
        hint += " The provider account has an allowlist of its own, which narrows that."
    return Refusal(
        "recipient_not_allowed",
        f"This agent may not mail {', '.join(rejected)}. Nothing was sent.",
        hint=f"Remove the rejected addresses. {hint} Only an admin can allow more.",
        rejected_to=[message.to] if message.to in rejected else [],
        rejected_cc=[address for address in message.cc if address in rejected],
        rejected_bcc=[address for address in message.bcc if address in rejected],
        owner_email_allowed=owner,
        power_user_email_allowed=subscriber,
        extra_allowlist_entries=entries,
    )

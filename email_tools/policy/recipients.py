"""Decides who may be mailed. The rules run when a mail is accepted, and again just before it is sent.

Every recipient must pass three rules: (1) the agent may mail the address, or a person approves it; (2) the
integration's allowlist, if it has one, includes it; (3) it is not on the suppression list.
"""

from collections.abc import Collection, Iterable

from email_tools.models import OutboundMessage
from integrations.lib.addresses import matches
from integrations.lib.db import column
from integrations.lib.errors import Refusal
from integrations.lib.plain_sql import placeholders
from integrations.models import Approval, Integration


def agent_allows(message: OutboundMessage, address: str) -> bool:
    """Return whether the address is the owner's, the subscriber's, or on the agent's allowlist (rule 1).

    System mail and owner-only runs may reach only the owner. A confined caller can use the allowlist only
    for the others on the mail that it answers, and only while the guard is on.
    """
    if address == message.agent.owner_email:
        return True
    if message.owner_only or message.is_system:
        return False
    if address == message.subscriber:
        return True
    if message.confined and not (message.agent.is_guarded and address in (message.reply_all or [])):
        return False
    return matches(address, message.agent.allowlist)


def account_allows(integration: Integration, address: str) -> bool:
    """Return whether the integration's allowlist permits the address (rule 2). An empty list permits all."""
    return not integration.allowlist or matches(address, integration.allowlist)


def suppressed(addresses: Iterable[str]) -> set[str]:
    """Return those of the addresses that are suppressed after a hard bounce or a complaint (rule 3)."""
    wanted = set(addresses)
    sql = f"SELECT address FROM email_tools_suppression WHERE address IN ({placeholders(wanted)})"
    return set(column(sql, *wanted))


def needing_approval(message: OutboundMessage) -> list[str]:
    """Return the recipients that fail rule 1 but that a person may approve.

    That takes a draft or an agent that is set up for it, and is never open to a confined caller.
    """
    may_ask = message.draft or message.agent.approval == Approval.OUTSIDE_ALLOWLIST
    if not may_ask or message.confined:
        return []
    return [address for address in message.recipients if not agent_allows(message, address)]


def check(message: OutboundMessage, suppressions: Collection[str]) -> None:
    """Refuse the whole mail if any recipient fails a rule. `suppressions` comes from `suppressed`."""
    rejected = [address for address in message.recipients if not _allowed(message, address)]
    if rejected:
        raise _refusal(message, rejected, suppressions)
    if blocked := [address for address in message.recipients if address in suppressions]:
        raise Refusal(
            "recipient_suppressed",
            f"Mail to {', '.join(blocked)} is suppressed after a hard bounce or a complaint.",
            hint="Leave these addresses out. Only an admin can clear a suppression.",
            suppressed=blocked,
        )


def _allowed(message: OutboundMessage, address: str) -> bool:
    permitted = agent_allows(message, address) or address in message.outside
    return permitted and account_allows(message.integration, address)


def _refusal(message: OutboundMessage, rejected: list[str], suppressions: Collection[str]) -> Refusal:
    """Build the `recipient_not_allowed` error, with a hint that says whom the caller may mail instead."""

    def usable(address: str) -> bool:
        return bool(address) and address not in suppressions and _allowed(message, address)

    owner, subscriber = usable(message.agent.owner_email), usable(message.subscriber)
    entries = [] if message.confined else message.agent.allowlist
    choices = []
    if owner:
        choices.append('"owner"')
    if subscriber:
        choices.append('"subscriber"')
    if entries:
        choices.append("those in `extra_allowlist_entries`")
    hint = f"You may mail {', '.join(choices)}." if choices else "You can mail nobody at present."
    if not all(account_allows(message.integration, address) for address in rejected):
        hint += " The provider account has an allowlist of its own, which narrows that."
    return Refusal(
        "recipient_not_allowed",
        f"This agent may not mail {', '.join(rejected)}. Nothing was sent. {_which_rule(message, rejected)}",
        hint=f"{_advice(message, rejected)} {hint} Only an admin can allow more.",
        rejected_to=[address for address in message.to_addresses if address in rejected],
        rejected_cc=[address for address in message.cc if address in rejected],
        rejected_bcc=[address for address in message.bcc if address in rejected],
        owner_email_allowed=owner,
        power_user_email_allowed=subscriber,
        extra_allowlist_entries=entries,
    )


def _which_rule(message: OutboundMessage, rejected: list[str]) -> str:
    """Say which allowlist refused which addresses. One address can fail both."""
    by_agent = [to for to in rejected if not (agent_allows(message, to) or to in message.outside)]
    by_account = [to for to in rejected if not account_allows(message.integration, to)]
    if message.owner_only or message.is_system:
        agents_rule = "Only the owner may be mailed here, not"
    elif message.confined:
        agents_rule = "A confined token may mail only the owner and its subscriber, not"
    else:
        agents_rule = "The agent's allowlist does not include"
    sentences = []
    if by_agent:
        sentences.append(f"{agents_rule} {', '.join(by_agent)}.")
    if by_account:
        sentences.append(f"The integration's allowlist does not include {', '.join(by_account)}.")
    return " ".join(sentences)


def _advice(message: OutboundMessage, rejected: list[str]) -> str:
    """Say what to change. reply_email works out its own recipients, so its caller cannot just remove one."""
    if not message.answer_once:
        return "Remove the rejected addresses."
    if any(address in rejected for address in message.to_addresses):
        advice = "The address to which a reply goes cannot be changed."
    else:
        advice = "Leave out `all`, and name only allowed addresses in `cc` and `bcc`."
    if not message.confined and all(account_allows(message.integration, address) for address in rejected):
        advice += " To let a person decide on this reply, set `draft` to true."
    return advice

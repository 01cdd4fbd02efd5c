"""Explains the guard in the admin: why it held a mail, and what an agent can read and reach."""

from typing import Any

from django.http import HttpRequest

from email_tools.admin import review
from email_tools.admin.scope import visible_sent_mail
from email_tools.models import Audience, OutboundMessage
from email_tools.policy.guard.people import people_on
from email_tools.policy.guard.verdict import Verdict
from inboxes.admin.scope import visible_received_mail
from inboxes.models import Message
from integrations.admin import markup
from integrations.lib.addresses import ANYONE
from integrations.models import Agent, Approval, Guard

# How many of the received mails that had been read a page lists, and how many of the sent ones.
_MAX_LISTED = 25
_GUARD_IN_WORDS: dict[str, str] = {
    Guard.OFF: "Off. It can pass what it reads to anyone whom it can reach.",
    Guard.HOLD: "On. Mail that could pass on what it has read waits for approval.",
    Guard.REFUSE: "On. Mail that could pass on what it has read is refused.",
}


def explain(message: OutboundMessage, request: HttpRequest) -> dict[str, Any] | None:
    """Return the context for guard_verdict.html, or None if the mail broke none of the guard's rules."""
    verdict = Verdict.from_json(message.guard)
    if verdict is None or verdict.passes:
        return None
    # A person may have taken a recipient off the mail since.
    strangers = [one for one in verdict.recipients if one in (*message.recipients, message.reply_to)]
    read: list[Message | OutboundMessage] = [
        *visible_received_mail(request).filter(pk__in=verdict.read_received[-_MAX_LISTED:]).order_by("-pk"),
        *visible_sent_mail(request).filter(pk__in=verdict.read_sent[-_MAX_LISTED:]).order_by("-pk"),
    ]
    return {
        "recipients": strangers,
        "urls": [review.reveal(url) for url in verdict.urls],
        "credentials": verdict.credentials,
        "edited": message.events.filter(type="edited").exists(),
        "read": [_read_mail(mail, strangers) for mail in read],
        "not_listed": len(verdict.read_received) + len(verdict.read_sent) - len(read),
    }


def _read_mail(mail: Message | OutboundMessage, strangers: list[str]) -> dict[str, Any]:
    people = people_on(mail)
    return {
        "url": markup.page_of(mail),
        "subject": markup.short(str(mail)),
        "sender": mail.sender,
        "not_on_it": [address for address in strangers if address not in people],
    }


def reach(agent: Agent) -> dict[str, Any]:
    """Return the context for agent_reach.html."""
    inboxes = list(agent.inboxes.values_list("name", flat=True))
    account_allowlist = agent.integration.allowlist if agent.integration else []
    is_narrowed = bool(account_allowlist) and ANYONE not in account_allowlist
    reaches_anyone = bool(agent.integration) and ANYONE in agent.allowlist and not is_narrowed
    needs_person = agent.approval in (Approval.HUMAN, Approval.DRAFT)
    facts = [
        ("It can read", f"All mail in {', '.join(inboxes)}" if inboxes else "No inbox"),
        ("It can reach", _recipients_in_words(agent, is_narrowed)),
        ("Guard", _GUARD_IN_WORDS[agent.guard]),
    ]
    if agent.is_guarded:
        facts += [
            ("May get anything", ", ".join([agent.owner_email, *agent.trusted_recipients])),
            ("Trusted hosts", ", ".join(agent.trusted_hosts) or "None"),
        ]
    return {
        "facts": facts,
        "is_exposed": bool(inboxes) and reaches_anyone and not (agent.is_guarded or needs_person),
    }


def _recipients_in_words(agent: Agent, is_narrowed: bool) -> str:
    if agent.integration is None:
        return "Nobody, because it has no integration"
    if ANYONE in agent.allowlist:
        words = "Anyone"
    else:
        words = (
            ", ".join([agent.owner_email, *agent.allowlist]) + ", and the subscriber of each of its tokens"
        )
    return f"{words}, as far as the allowlist of {agent.integration.name} permits" if is_narrowed else words


def audience_in_words(audience: Audience | None) -> str:
    """Say whom a key may write to after what it has read."""
    if audience is None or audience.addresses is None:
        return "It has read nothing that limits whom it may write to."
    if not audience.addresses:
        return "After what it has read, it may write only to the owner and trusted recipients."
    names = markup.short(", ".join(audience.addresses), 200)
    return f"After what it has read, it may write only to the owner, trusted recipients and {names}."

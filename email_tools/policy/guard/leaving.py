"""Checks the stored verdict of a mail against its agent's present settings, just before the mail leaves."""

from email_tools.models import OutboundMessage
from email_tools.policy.guard import recipients
from email_tools.policy.guard.verdict import Verdict


def problem(message: OutboundMessage) -> str:
    """Return why the guard stops the mail now, or "" if it does not.

    What its writer has read since does not matter, because none of that can be in the mail.
    """
    agent, verdict = message.agent, Verdict.from_json(message.guard)
    if verdict is None or not agent.is_guarded or message.decided_by:
        return ""
    outsiders = [address for address in verdict.outside if address in addresses_of(message)]
    if untrusted := recipients.violations(outsiders, agent.owner_email, agent.trusted_recipients):
        return f"The guard stopped this mail: the agent no longer trusts {', '.join(untrusted)}."
    if hosts := [host for host in verdict.hosts if host not in agent.trusted_hosts]:
        return f"The guard stopped this mail: the agent no longer trusts links to {', '.join(hosts)}."
    return ""


def addresses_of(message: OutboundMessage) -> list[str]:
    """Return the addresses that the rule for recipients covers. Answers to the mail go to its Reply-To."""
    return [*message.recipients, message.reply_to] if message.reply_to else message.recipients

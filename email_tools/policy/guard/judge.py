"""Applies the guard's three rules to a mail, and words the refusal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from django.db.models import Q

from email_tools.models import Audience, OutboundMessage
from email_tools.policy.guard import credentials, leaving, recipients, urls
from email_tools.policy.guard.content import Content
from email_tools.policy.guard.verdict import Verdict
from inboxes import access
from inboxes.models import Message
from integrations.lib.errors import Refusal

# A verdict is stored and returned, so it names only this many URLs, up to this length.
_MAX_URLS, _MAX_URL_LENGTH = 20, 500
# With more links than this, the mail that was read is not searched for each one in the database.
_MAX_LINKS_IN_QUERY = 20


@dataclass(frozen=True)
class Parts:
    """What the rules look at, besides the addresses."""

    # All that the mail holds.
    whole: Content
    # The part of that which the model wrote, without what the server has quoted, forwarded or attached.
    written: Content
    # The URLs of attachments that have not been fetched.
    attachment_urls: Sequence[str]


def judge(audience: Audience, message: OutboundMessage, parts: Parts) -> Verdict:
    agent, named = message.agent, leaving.addresses_of(message)
    outsiders = recipients.outside(named, audience.addresses)
    bad_recipients = recipients.violations(outsiders, agent.owner_email, agent.trusted_recipients)
    bad_urls, hosts = _judge_urls(audience, message, parts) if audience.has_read else ([], [])
    kinds = _credentials_in(parts.whole)
    fails = bool(bad_recipients or bad_urls or kinds)
    return Verdict(
        reset_id=str(audience.reset_id),
        outside=recipients.outside([*named, message.sender], audience.addresses),
        hosts=hosts,
        recipients=bad_recipients,
        urls=[_for_display(url, check=bool(kinds)) for url in bad_urls[:_MAX_URLS]],
        credentials=kinds,
        read_received=audience.read_received if fails else [],
        read_sent=audience.read_sent if fails else [],
    )


def _judge_urls(audience: Audience, message: OutboundMessage, parts: Parts) -> tuple[list[str], list[str]]:
    """Return the URLs that break the rule, and the trusted hosts that the others are on."""
    agent = message.agent
    found = _url_violations(parts, agent.trusted_hosts, partial(_links_that_were_read, audience))
    every_url = _url_violations(parts, [], lambda links: set()) if agent.trusted_hosts else []
    used = [host for host in agent.trusted_hosts if any(urls.is_on_host(url, [host]) for url in every_url)]
    # If the agent has attachment hosts, a URL on any other host has already been refused.
    if not agent.attachment_hosts:
        found = [*found, *parts.attachment_urls]
    return list(dict.fromkeys(found)), used


def _url_violations(
    parts: Parts, hosts: Sequence[str], was_read: Callable[[set[str]], set[str]]
) -> list[str]:
    found = urls.violations(parts.written, hosts, was_read)
    if parts.whole.html != parts.written.html:
        # A model can leave a <style> or an attribute open, which turns the quote below it into CSS.
        found += urls.untrusted_loads(parts.whole.html, hosts)
    return found


def _links_that_were_read(audience: Audience, links: set[str]) -> set[str]:
    """Return those of the links that stand in the received mail that the credential has been shown."""
    # An agent could write a link that only appears once its own mail has come back and been turned into text.
    read = Message.objects.filter(access.RECEIVED, copy_of=None, pk__in=audience.read_received)
    if len(links) <= _MAX_LINKS_IN_QUERY:
        mentions = Q()
        for link in links:
            mentions |= Q(content__text__contains=link) | Q(subject__contains=link)
        read = read.filter(mentions)
    found: set[str] = set()
    for subject, text in read.values_list("subject", "content__text").iterator(chunk_size=20):
        found |= links & urls.links_in_mail(f"{subject}\n{text or ''}", "")
        if found == links:
            break
    return found


def _credentials_in(content: Content) -> list[str]:
    kinds = credentials.kinds_in(content)
    if credentials.MAILWARD_KEY not in kinds and credentials.mailward_keys_in(content):
        return [*kinds, credentials.MAILWARD_KEY]
    return kinds


def _for_display(url: str, *, check: bool) -> str:
    if check and _credentials_in(Content("", url, "", {}, [])):
        return "(a URL that holds a credential)"
    return url[:_MAX_URL_LENGTH]


def hint(verdict: Verdict, message: OutboundMessage) -> str:
    """Tell the model what would pass."""
    advice = []
    if verdict.recipients:
        advice.append(_recipient_advice(message))
    if verdict.urls:
        hosts = ", ".join(message.agent.trusted_hosts[:20])
        advice.append(
            "Leave out the URLs in `guard.urls`. You may repeat up to 20 links exactly as they stand in "
            "received mail that you read, but not as pictures. Attach files by id or as `content`."
            + (f" Any link or picture on these hosts passes too: {hosts}." if hosts else "")
        )
    if verdict.credentials:
        advice.append("Take out the keys, tokens and other credentials: no mail may hold one.")
    return " ".join(advice)


def _recipient_advice(message: OutboundMessage) -> str:
    # The audience is not listed: some of its addresses may be on mail of which only a part was shown.
    choices = ['"owner"']
    if not message.confined:
        choices += message.agent.trusted_recipients[:20]
    return (
        f"You may write to {', '.join(choices)}, and to people who were on every mail that you have read. "
        "Mail to anyone else needs a person's approval, or a new conversation with a token of its own."
    )


def refusal(verdict: Verdict, message: OutboundMessage) -> Refusal:
    # The activity log gets this sentence, so it quotes no URL: that is part of the mail's text.
    reasons = []
    if verdict.recipients:
        reasons.append(f"you have read mail that these people were not on: {', '.join(verdict.recipients)}")
    if verdict.urls:
        reasons.append("it holds a URL that could carry mail out")
    if verdict.credentials:
        reasons.append(f"it holds a credential ({', '.join(verdict.credentials)})")
    return Refusal(
        "guard_blocked",
        f"The guard stopped this mail, because {'; '.join(reasons)}. Nothing was sent.",
        hint=hint(verdict, message),
        guard=verdict.violations,
    )

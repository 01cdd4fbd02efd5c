"""What the guard found in a mail. It is stored with the mail, and with a confirmed call."""

from dataclasses import asdict, dataclass, field
from typing import Any

from typing_extensions import TypedDict

from email_tools.models import OutboundMessage, Status


class Violations(TypedDict):
    """What broke which rule, as results show it. Credentials are named by their kind only."""

    recipients: list[str]
    urls: list[str]
    credentials: list[str]


@dataclass(frozen=True)
class Verdict:
    # The `reset_id` of the writer's audience.
    reset_id: str
    # The mail's addresses that were not in the audience, including From, the owner and trusted ones.
    outside: list[str] = field(default_factory=list)
    # The trusted hosts that its URLs are on.
    hosts: list[str] = field(default_factory=list)
    # What broke a rule.
    recipients: list[str] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    credentials: list[str] = field(default_factory=list)
    # If something did: the primary keys of the latest mail that the writer had been shown.
    read_received: list[int] = field(default_factory=list)
    read_sent: list[int] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> "Verdict | None":
        return cls(**stored) if stored else None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def passes(self) -> bool:
        return not (self.recipients or self.urls or self.credentials)

    @property
    def violations(self) -> Violations:
        return {"recipients": self.recipients, "urls": self.urls, "credentials": self.credentials}

    def combined_with(self, later: "Verdict") -> "Verdict":
        """Return the verdict on a call that was judged twice: when it was confirmed, and at its commit.

        It keeps the first `reset_id`, because that is when the text was written.
        """
        first, second = self.to_json(), later.to_json()
        del first["reset_id"]
        lists = {name: list(dict.fromkeys(first[name] + second[name])) for name in first}
        return Verdict(self.reset_id, **lists)


def violations_of(message: OutboundMessage) -> Violations | None:
    """Return the rules that the mail broke, or None if it broke none or the guard was off."""
    verdict = Verdict.from_json(message.guard)
    return verdict.violations if verdict and not verdict.passes else None


def is_approved(message: OutboundMessage) -> bool:
    # Rejecting a mail also sets `decided_by`.
    return bool(message.decided_by) and message.status != Status.CANCELLED


def lacks_approval(message: OutboundMessage) -> bool:
    """Return whether the mail was left to a person, who has not approved it."""
    return message.first_status in (Status.PENDING_APPROVAL, Status.DRAFT) and not is_approved(message)


def has_unchecked_urls(message: OutboundMessage) -> bool:
    """Return whether the mail may hold URLs that neither the guard nor a person has let through."""
    verdict = Verdict.from_json(message.guard)
    return lacks_approval(message) and (verdict is None or bool(verdict.urls))

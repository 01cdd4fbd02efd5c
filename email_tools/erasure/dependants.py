"""Finds what depends on an agent, an inbox or an integration."""

from collections.abc import Sequence

from django.db.models import QuerySet

from email_tools.models import WAITING_STATUSES, OutboundMessage, Status
from inboxes.models import Inbox
from integrations.lib.errors import Refusal
from integrations.models import Agent, Integration, ProvisionedModel

# One account can serve thousands of customers.
MAX_NAMED = 20


def named(rows: QuerySet[ProvisionedModel]) -> list[str]:
    """Return a phrase such as "the agent support" for each of the first rows, and one for the rest."""
    options = rows.model._meta
    names = list(rows.order_by("name").values_list("name", flat=True)[: MAX_NAMED + 1])
    phrases = [f"the {options.verbose_name} {name}" for name in names[:MAX_NAMED]]
    if len(names) > MAX_NAMED:
        more = rows.count() - MAX_NAMED
        phrases.append(f"{more:,} more {options.verbose_name if more == 1 else options.verbose_name_plural}")
    return phrases


def blocking(row: ProvisionedModel) -> Sequence[str]:
    """Name what needs this row to send or to receive mail. While there is any, it cannot be deleted."""
    if isinstance(row, Inbox):
        senders = Integration.objects.filter(inbox=row, provider=Integration.Provider.MAILBOX)
        return [*named(senders), *named(Inbox.objects.filter(via=row))]
    if not isinstance(row, Integration):
        return []
    fetchers = Inbox.objects.filter(integration=row, kind=Inbox.Kind.RESEND)
    found = [*named(Agent.objects.filter(integration=row)), *named(fetchers)]
    if not found:
        # Mail keeps the integration that it was accepted for, also when its agent moves to another.
        unsent = OutboundMessage.objects.filter(
            integration=row, status__in=[*WAITING_STATUSES, Status.SENDING], agent__deleted_at=None
        )
        if count := unsent.count():
            found.append("1 mail that has not left" if count == 1 else f"{count:,} mails that have not left")
    return found


def require_unused(row: ProvisionedModel) -> None:
    if dependants := blocking(row):
        raise Refusal(
            "in_use",
            f"The {row._meta.verbose_name} {row.name} is in use by {', '.join(dependants)}.",
            hint="Change, delete or cancel those first.",
            dependants=list(dependants),
        )

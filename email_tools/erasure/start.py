"""Starts a deletion or an erasure. This is the part that happens at once, in the caller's transaction."""

import re
import secrets
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from activity.log import record_change
from activity.models import Listener, LogQuota, Schedule
from activity.quota import LIMITED_TYPES
from email_tools import tasks
from email_tools.erasure import dependants, person
from email_tools.models import Erasure, FolderDraft, OutboundMessage, Status
from inboxes import erased, integration_links
from inboxes.models import Cursor, Inbox, Message
from integrations import vault
from integrations.lib import addresses
from integrations.lib.db import lock
from integrations.lib.errors import invalid, not_found
from integrations.models import Agent, ApiKey, Endpoint, Integration
from integrations.queue.wakeups import wake

Row = TypeVar("Row", Agent, Inbox, Integration)

# Mail can come from an address that Mailward would not send to, such as one with an ö before the @.
_UNUSUAL_ADDRESS = re.compile(r"[\w.+%!=?'-]{1,64}@[\w-]{1,63}(\.[\w-]{1,63}){1,4}")


@transaction.atomic
def delete_agent(agent: Agent, actor: str) -> None:
    """Delete an agent with its keys, listeners, schedules and sent mail. Received mail stays."""
    agent = _lock(agent)
    names = [["agent", agent.name]]
    for model in (Listener, Schedule):
        its_names = model.objects.filter(agent=agent).values_list("name", flat=True)
        names += [[str(model._meta.verbose_name), name] for name in its_names]
    for pk in ApiKey.objects.filter(agent=agent).values_list("pk", flat=True):
        # With another hash, the same key can be declared again.
        _hide(ApiKey.objects.filter(pk=pk), digest=secrets.token_hex(32))
    _hide(Endpoint.objects.filter(agent=agent))
    agent.inboxes.clear()
    _hold(OutboundMessage.objects.filter(agent=agent))
    _delete(agent, actor, names, integration=None)


@transaction.atomic
def delete_inbox(inbox: Inbox, actor: str) -> None:
    """Delete an inbox with its mail and the replies and drafts written in it, or refuse with `in_use`."""
    lock("apply", f"inbox:{inbox.pk}")  # The second waits for mail that is being stored.
    # This stops a poll or a write-back that is under way. They too lock the cursor before the inbox's row.
    Cursor.objects.filter(inbox=inbox).update(lease=None)
    inbox = _lock(inbox)
    dependants.require_unused(inbox)
    for integration in Integration.objects.filter(inbox=inbox):
        integration_links.unlink(integration, actor=actor, reason="Its inbox was deleted.")
    inbox.agents.clear()
    _hold(OutboundMessage.objects.filter(inbox_id=inbox.pk))
    _hold(OutboundMessage.objects.filter(pk__in=FolderDraft.objects.filter(inbox=inbox).values("pk")))
    unlinked = dict.fromkeys(["integration", "via", "oauth_app", "token_digest"])
    _delete(inbox, actor, [["inbox", inbox.name]], **unlinked)


@transaction.atomic
def delete_integration(integration: Integration, actor: str) -> None:
    """Delete an integration and its secrets, or refuse with `in_use`. Sent mail stays with its agent."""
    integration = _lock(integration)
    dependants.require_unused(integration)
    # An inbox that used to be a Resend inbox still names it.
    Inbox.objects.filter(integration=integration).update(integration=None)
    _hold(OutboundMessage.objects.filter(integration=integration))
    _delete(integration, actor, [["integration", integration.name]], inbox=None, events_token_digest=None)


@transaction.atomic
def erase_address(address: str, actor: str) -> str:
    """Erase all mail so far from or to one person, and return their address as it was understood."""
    address = parse_address(address)
    erasure = Erasure(kind=Erasure.Kind.PERSON, due_at=timezone.now())
    erasure.last_message_id = Message.objects.aggregate(newest=Max("pk"))["newest"] or 0
    vault.write(erasure, "address", address)
    erasure.save()
    erased.remember(address, erasure.created_at)
    # Newer mail is not erased, so it must not be held.
    _hold(person.waiting_mail(address).filter(created_at__lte=erasure.created_at))
    record_change(actor, "erasure", f"#{erasure.pk}", {"requested": True})
    wake(tasks.erase, 0)
    return address


def parse_address(text: str) -> str:
    """Return the address in `a@b` or `Name <a@b>`, or refuse with `invalid_arguments`."""
    try:
        return addresses.parse(text)
    except addresses.BadAddress as error:
        local_part = text.strip().partition("@")[0]
        is_unusual = not local_part.isascii() or re.search(r"[%!?]", local_part)
        if is_unusual and _UNUSUAL_ADDRESS.fullmatch(text.strip()):
            return erased.normalised(text.strip())
        raise invalid({"address": [str(error)]}) from None


def _lock(row: Row) -> Row:
    """Load the row again, and keep the config file, the admin and the API from changing any settings."""
    lock("apply")
    current = type(row).objects.select_for_update(no_key=True).filter(pk=row.pk).first()
    if current is None:
        raise not_found(str(row._meta.verbose_name), "It has already been deleted.")
    return current


def _hide(rows: QuerySet[Any], **changes: object) -> None:
    rows.update(deleted_at=timezone.now(), active=False, name=f"deleted-{secrets.token_hex(8)}", **changes)


def _hold(mail: QuerySet[OutboundMessage]) -> None:
    """Keep workers from starting on this mail."""
    mail.filter(due_at__isnull=False).exclude(status=Status.SENDING).update(due_at=None)


def _delete(row: Row, actor: str, names: list[list[str]], **changes: object) -> None:
    kind = str(row._meta.verbose_name)
    _hide(type(row).objects.filter(pk=row.pk), **changes)
    its_types = [name for name, (name_key, _) in LIMITED_TYPES.items() if name_key == kind]
    LogQuota.objects.filter(type__in=its_types, name=row.name).delete()
    Erasure.objects.create(kind=kind, target_id=row.pk, names=names, due_at=timezone.now())
    record_change(actor, kind, row.name, {"deleted": True})
    wake(tasks.erase, 0)

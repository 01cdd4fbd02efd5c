"""Hands the mail that arrives at an inbox to the routed inboxes for its recipients.

Each way of receiving mail calls `receive`, which then calls `ingest` for each inbox that gets a mail.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext

from django.db import transaction
from django.db.models import QuerySet

from inboxes import access
from inboxes.dkim_keys import DkimKeys
from inboxes.ingest import Incoming, Parsed, ingest, parse, prepare_for
from inboxes.mime import addresses as header_addresses
from inboxes.mime import parts
from inboxes.models import Inbox, Message, Pruned, RoutedDelivery
from integrations import vault
from integrations.lib import addresses
from integrations.lib.db import lock

_ADDRESSES_PER_QUERY = 500
# Of `name+one+two@`, this many tags are tried as part of the address.
_MAX_TAGS = 5


def receive(
    inbox: Inbox,
    batch: Sequence[Incoming | Parsed],
    *,
    also: Callable[[], None] | None = None,
    while_writing: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> list[Message]:
    """Store mail that has arrived at `inbox`, each in the inboxes that it is for. Return the new messages.

    See `ingest` for `also` and `while_writing`.
    """
    if not _has_ever_routed(inbox):
        return ingest(inbox, batch, also=also, while_writing=while_writing)
    keys = DkimKeys()
    parsed = [one if isinstance(one, Parsed) else parse(inbox, one, keys) for one in batch]
    deliveries = [(one, recipients_of(inbox, one)) for one in parsed]
    with transaction.atomic():
        lock(f"inbox:{inbox.pk}")
        deliveries = _record_new(inbox, deliveries)
        routes = routes_for(inbox, {address for _, recipients in deliveries for address in recipients})
        batches: dict[Inbox, list[Parsed]] = defaultdict(list)
        for one, recipients in deliveries:
            targets = {target for address in recipients for target in routes.get(address, [])}
            for target in targets:
                batches[target].append(prepare_for(target, one.incoming, one.mail))
            if not targets:
                batches[inbox].append(one)
        # All of them first, because inboxes are locked before the sent mail and threads that `ingest` locks.
        lock(*sorted(f"inbox:{target.pk}" for target in batches))
        messages = []
        for target, mails in batches.items():
            messages += ingest(target, mails, while_writing=while_writing)
        if also:
            also()
    return messages


def recipients_of(inbox: Inbox, one: Parsed) -> list[str]:
    """Return the envelope recipients of a mail that arrived at `inbox`, or else its To and Cc."""
    named = one.incoming.envelope_to or _delivered_to(inbox, one.incoming.raw)
    return sorted({addresses.comparable(address) for address in named or [*one.mail.to, *one.mail.cc]})


def routes_for(inbox: Inbox, recipients: Collection[str]) -> dict[str, list[Inbox]]:
    """Return the routed inboxes of `inbox` for each of these normalised addresses that has any.

    An inbox that is switched off still gets its mail, which would otherwise go to the readers of `inbox`.
    """
    choices = {address: _without_tags(address) for address in recipients}
    # No inbox has an address with a control character, and PostgreSQL rejects a NUL in any query.
    wanted = list({name for names in choices.values() for name in names if name.isprintable()})
    by_address = defaultdict(list)
    for start in range(0, len(wanted), _ADDRESSES_PER_QUERY):
        for target in _routed(inbox).filter(address__in=wanted[start : start + _ADDRESSES_PER_QUERY]):
            by_address[target.address].append(target)
    routes = {}
    for address, names in choices.items():
        if best := next((name for name in names if name in by_address), None):
            routes[address] = by_address[best]
    return routes


def _routed(inbox: Inbox) -> QuerySet[Inbox]:
    # Without the default order, which would tempt the database to read another index.
    return Inbox.objects.filter(via=inbox, kind=Inbox.Kind.ROUTED).order_by()


def _has_ever_routed(inbox: Inbox) -> bool:
    """The mail of a deleted routed inbox must not turn up in `inbox` when it is posted or fetched again."""
    return _routed(inbox).exists() or RoutedDelivery.objects.filter(inbox=inbox).exists()


def _without_tags(address: str) -> list[str]:
    """Return the address and those that it falls back to: a+b+c@, then a+b@, then a@."""
    local_part, _, domain = address.rpartition("@")
    pieces = local_part.split("+", _MAX_TAGS)
    return [f"{'+'.join(pieces[:count])}@{domain}" for count in range(len(pieces), 0, -1)]


def _delivered_to(inbox: Inbox, raw: bytes) -> list[str]:
    """Return the topmost Delivered-To that is not the inbox's own. Each forwarding adds one on top."""
    own = {addresses.comparable(address) for address in (inbox.address, inbox.username)}
    for value in parts.read_headers(raw).fields.get("delivered-to", []):
        for address in header_addresses.addresses(value):
            if addresses.comparable(address) not in own:
                return [address]
    return []


def _record_new(inbox: Inbox, deliveries: list[tuple[Parsed, list[str]]]) -> list[tuple[Parsed, list[str]]]:
    """Record and return the deliveries that `inbox` has not had before.

    Routes change between a mail and its retry, so it is not enough that each inbox drops its duplicates.
    """
    identities = {one.mail.identity for one, _ in deliveries}
    rows = RoutedDelivery.objects.filter(inbox=inbox, identity__in=identities)
    recorded = set(rows.values_list("identity", "recipients_digest"))
    before_routing = _received_by(inbox, identities - {identity for identity, _ in recorded})
    new, records = [], []
    for one, recipients in deliveries:
        identity = one.mail.identity
        digest = vault.digest(" ".join([identity, *recipients]))
        if (identity, digest) not in recorded and identity not in before_routing:
            recorded.add((identity, digest))
            records.append(RoutedDelivery(inbox=inbox, identity=identity, recipients_digest=digest))
            new.append((one, recipients))
    RoutedDelivery.objects.bulk_create(records)
    return new


def _received_by(inbox: Inbox, identities: set[str]) -> set[str]:
    """Return those of the identities that the inbox holds as received mail, or once held."""
    stored = Message.objects.filter(access.RECEIVED, inbox=inbox, identity__in=identities)
    pruned = Pruned.objects.filter(inbox=inbox, identity__in=identities)
    return {*stored.values_list("identity", flat=True), *pruned.values_list("identity", flat=True)}

"""An index of the addresses in each thread, to find the threads with a person or a domain.

It covers all of a thread's received mail. For a caller that may read only some of it, use `of_mail` on that
mail instead, or a match would give away who else has written.
"""

from collections.abc import Iterable

from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet

from email_tools import access
from email_tools.threads.conversation import Mail
from inboxes.models import Message, Thread, ThreadAddress
from integrations.auth.credentials import Caller
from integrations.lib import address_filter, addresses
from integrations.lib.db import execute

# A mail can have thousands of recipients. Only this many in To, and as many in Cc, are indexed.
MAX_RECIPIENTS = 50
# With up to this many matches, their threads are looked up by id. With more, it is faster to go through the
# threads in list order, because a match comes soon.
_MAX_LISTED_MATCHES = 5000


def of_mail(mail: Mail) -> set[str]:
    """Return a received mail's sender and recipients, or a sent mail's recipients without Bcc."""
    if isinstance(mail, Message):
        named = [mail.from_address, *mail.to[:MAX_RECIPIENTS], *mail.cc[:MAX_RECIPIENTS]]
        return {addresses.comparable(address) for address in named if address}
    return {*mail.to_addresses, *mail.cc}


def add(mail_in_threads: Iterable[tuple[Mail, Thread]]) -> None:
    """Index these mails. The threads must be locked."""
    rows = set()
    for mail, thread in mail_in_threads:
        rows |= {
            (thread.pk, address, reader) for reader in _readers(mail, thread) for address in of_mail(mail)
        }
    # Building a model instance for each address would slow down polling, which adds several for each mail.
    insert = "INSERT INTO inboxes_threadaddress (thread_id, address, agent_id)"
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.executemany(f"{insert} VALUES (%s, %s, %s) ON CONFLICT DO NOTHING", list(rows))
    elif rows:
        execute(
            f"{insert} SELECT * FROM unnest(%s::bigint[], %s::text[], %s::bigint[]) ON CONFLICT DO NOTHING",
            *map(list, zip(*rows, strict=True)),
        )


def _readers(mail: Mail, thread: Thread) -> list[int]:
    """Return the values of `ThreadAddress.agent_id` under which a mail's addresses are found."""
    if isinstance(mail, Message):
        return [ThreadAddress.RECEIVED]
    if thread.inbox_id is not None and mail.integration.inbox_id == thread.inbox_id:
        return [mail.agent_id, ThreadAddress.RECEIVED]  # Every reader of the inbox sees this mail.
    return [mail.agent_id]


def replace(thread: Thread, mails: Iterable[Mail]) -> None:
    """Index a locked thread anew, after it has lost mail."""
    ThreadAddress.objects.filter(thread=thread).delete()
    add((mail, thread) for mail in mails)


def _matches(agent_id: int, wanted: str) -> QuerySet[ThreadAddress]:
    return ThreadAddress.objects.filter(
        address_filter.condition("address", wanted), agent_id__in=[ThreadAddress.RECEIVED, agent_id]
    )


def written_to_subscriber(caller: Caller) -> QuerySet[ThreadAddress]:
    """Return entries for at least those threads in which the caller may read an agent's mail."""
    readers = (
        [caller.agent.pk, ThreadAddress.RECEIVED] if access.shared_integrations(caller) else [caller.agent.pk]
    )
    return ThreadAddress.objects.filter(address=caller.subscriber, agent_id__in=readers)


def is_rare(agent_id: int, wanted: str) -> bool:
    """Return whether so few threads match that `matching` looks them up by id."""
    return not _matches(agent_id, wanted)[_MAX_LISTED_MATCHES:].exists()


def matching(threads: QuerySet[Thread], agent_id: int, wanted: str) -> QuerySet[Thread]:
    """Keep the threads in which received mail, or this agent's own, names an address or an "@domain"."""
    matches = _matches(agent_id, wanted)
    if is_rare(agent_id, wanted):
        return threads.filter(pk__in=matches.values("thread_id"))
    return threads.filter(Exists(matches.filter(thread=OuterRef("pk"))))

"""The search boxes of the Received, Sent and Threads pages.

Finding every match can be slow, so each search finds only the matches up to the page that is shown.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.admin.views.main import PAGE_VAR
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from email_tools import sent_index, sent_index_search
from email_tools.admin import thread_mail
from email_tools.admin.scope import visible_sent_mail
from email_tools.models import OutboundMessage
from inboxes import order, search
from inboxes.admin.scope import visible_received_mail
from inboxes.models import Message, Thread
from integrations.lib import address_filter, addresses
from integrations.lib.errors import Refusal

MAX_PAGES = 100
# Up to this many threads are searched by their ids. With more, a match comes soon among the newest mail.
_FEW_THREADS = 500
_ADDRESS = r"""[^\s:"(),;<>@-][^\s:"(),;<>@]*@[^\s:"(),;<>@]+"""
_NAME_AND_ADDRESS = re.compile(rf"""(?:"[^"]*"\s*|[^"<>:@]*)<\s*({_ADDRESS})\s*>[,;]?""")
# An address or a domain that stands alone. A phrase and an operator's value are matched to pass over them.
_TERM = re.compile(
    rf""""[^"]*"? | (?i:from|to|subject|filename|label):\s*(?:\([^)]*\)|[^\s"]*)
    | (?<![^\s(,;])(?P<minus>-?)<?(?i:mailto:)?(?:\*?@(?P<domain>[\w.-]+)|(?P<address>{_ADDRESS}))>?""",
    re.VERBOSE,
)


def with_address_operators(text: str) -> str:
    """Rewrite each address or `@domain` that stands alone, so that it finds senders and recipients."""

    def rewrite(term: re.Match[str]) -> str:
        if not (value := term["address"] or term["domain"]):
            return term[0]
        spellings = {value}
        if term["domain"]:
            with suppress(addresses.BadAddress):  # Mail may name an international domain in either form.
                spellings.add(address_filter.parse(value).removeprefix("@"))
        either = " OR ".join(f"{field}:{one}" for one in sorted(spellings) for field in ("from", "to"))
        return f"{term['minus']}({either})"

    text = text[: search.MAX_LENGTH]
    # The name is left out, because no recipient's name is stored, and a sender's may differ between mails.
    named = _NAME_AND_ADDRESS.fullmatch(text)
    return _TERM.sub(rewrite, named[1] if named else text)


def rows_to_page(request: HttpRequest, per_page: int) -> int:
    """Count the rows up to the end of the requested page, and one more to see if it is the last."""
    page = request.GET.get(PAGE_VAR, "1").strip()
    return (int(page) if page.isdecimal() and len(page) <= 9 else 1) * per_page + 1


def run(
    request: HttpRequest,
    find: Callable[[HttpRequest, Any, str, int], list[int]],
    rows: QuerySet[Any],
    text: str,
    per_page: int,
) -> list[int]:
    """Return the primary keys that one of the functions below finds, or tell the user why there are none."""
    count = rows_to_page(request, per_page)
    if count > MAX_PAGES * per_page + 1:
        messages.error(request, f"A search shows at most {MAX_PAGES} pages. Add `before:` to see older mail.")
        return []
    if rows.model is not Message and sent_index.missing().exists():
        messages.warning(request, "Older sent mail is still being indexed, so this search may miss some.")
    try:
        return find(request, rows, with_address_operators(text), count)
    except Refusal as refusal:
        messages.error(request, f"{refusal.error} {refusal.details['hint']}")
        return []


def received(request: HttpRequest, mail: QuerySet[Message], text: str, count: int) -> list[int]:
    newest_first = order.newest_first(mail.prefetch_related(None).only("pk"))
    found = search.newest_matches(newest_first, text, None, timezone.get_current_timezone(), count=count)
    return [message.pk for message in found]


def sent(request: HttpRequest, mail: QuerySet[OutboundMessage], text: str, count: int) -> list[int]:
    zone, visible = timezone.get_current_timezone(), thread_mail.visible_threads(request)
    return sent_index_search.newest_matches(mail, text, zone, count=count, label_threads=visible)


def threads(request: HttpRequest, listed: QuerySet[Thread], text: str, count: int) -> list[int]:
    """Find the threads in which a visible mail matches, in the order of their newest matches."""
    received_mail, sent_mail = _mail_in(request, listed)
    wanted = count * 2
    while True:
        of_received = Message.objects.filter(pk__in=received(request, received_mail, text, wanted))
        of_sent = OutboundMessage.objects.filter(pk__in=sent(request, sent_mail, text, wanted))
        kinds: list[list[tuple[datetime, UUID, int | None, int | None]]] = [
            [(*row, None) for row in of_received.values_list("received_at", "thread_id", "inbox_id")],
            list(of_sent.values_list("created_at", "thread_id", "inbox_id", "agent_id")),
        ]
        # Where one kind of mail has more matches, the order is known only down to the last that was loaded.
        known_since = max(
            (min(row[0] for row in kind) for kind in kinds if len(kind) == wanted), default=None
        )
        matches = [row for kind in kinds for row in kind if known_since is None or row[0] > known_since]
        found = _threads_of(listed, matches)
        if len(found) >= count or known_since is None:
            return found[:count]
        wanted *= 4


def _mail_in(
    request: HttpRequest, listed: QuerySet[Thread]
) -> tuple[QuerySet[Message], QuerySet[OutboundMessage]]:
    """Return the visible mail that may be in these threads."""
    uids = list(listed.order_by().values_list("uid", flat=True)[: _FEW_THREADS + 1])
    in_threads = Q(thread_id__in=uids)
    if len(uids) > _FEW_THREADS:
        in_threads = Q(Exists(listed.filter(uid=OuterRef("thread_id"))))
    sent_mail = visible_sent_mail(request).filter(in_threads, notice=False).order_by("-created_at", "-pk")
    return visible_received_mail(request).filter(in_threads), sent_mail


def _threads_of(
    listed: QuerySet[Thread], matches: list[tuple[datetime, UUID, int | None, int | None]]
) -> list[int]:
    by_uid = defaultdict(list)
    # If it saw the list's own filters, the database might read the whole list.
    candidates = Thread.objects.filter(uid__in={uid for _, uid, _, _ in matches})
    for thread in candidates.filter(Exists(listed.filter(pk=OuterRef("pk")))).only("uid", "inbox", "agent"):
        by_uid[thread.uid].append(thread)
    found = (
        thread.pk
        for _, uid, inbox_id, agent_id in sorted(matches, key=lambda row: row[:2], reverse=True)
        for thread in by_uid[uid]
        if thread_mail.belongs_to(thread, inbox_id, agent_id)
    )
    return list(dict.fromkeys(found))

"""Finds the threads in which the mail of agents matches a search.

Sent mail is not in the search index, so each search reads it. To stay fast, it reads only the latest mails.
"""

from collections import defaultdict
from email.utils import parseaddr
from uuid import UUID

from django.db.models.functions import Left

from email_tools import access
from email_tools.models import NOT_SHOWN, OutboundFile, OutboundMessage
from email_tools.threads import thread_addresses, thread_privacy
from inboxes import access as inbound_access
from inboxes import labels
from inboxes.models import Thread, ThreadLabel
from inboxes.search import parser, unindexed
from inboxes.search.index import Document
from integrations.auth.credentials import Caller

MAILS_SEARCHED = 200
CHARACTERS_SEARCHED = 4000


def matching_threads(caller: Caller, text: str) -> list[int]:
    """Return the primary keys of the threads in which one of the caller's latest sent mails matches."""
    term = parser.parse(text, caller.agent.zone)
    mails = _latest_mail(caller)
    if term is None or not mails:
        return []
    inboxes = inbound_access.inboxes(caller).only("language", "labels").in_bulk()
    if not inboxes:
        return []
    threads: dict[UUID, list[Thread]] = defaultdict(list)
    for thread in Thread.objects.filter(uid__in={mail.thread_id for mail in mails}).only(
        "uid", "inbox", "agent"
    ):
        if thread.inbox_id in inboxes or thread.agent_id == caller.agent.pk:
            threads[thread.uid].append(thread)
    filenames: dict[int, list[str]] = defaultdict(list)
    for pk, name in OutboundFile.objects.filter(message__in=mails).values_list("message_id", "filename"):
        filenames[pk].append(name)
    keys = _label_keys(caller, [thread.pk for same_uid in threads.values() for thread in same_uid])

    shared = access.shared_integrations(caller)
    found: set[int] = set()
    for mail in mails:
        for thread in threads[mail.thread_id]:
            if mail.inbox_id not in (None, thread.inbox_id) or thread.pk in found:
                continue
            if mail.agent_id != caller.agent.pk and shared.get(mail.integration_id, 0) != thread.inbox_id:
                continue
            # A thread that has no inbox yet can have the labels of any.
            homes = [inboxes[thread.inbox_id]] if thread.inbox_id else list(inboxes.values())
            listed = keys[thread.pk] & labels.known(homes).keys()
            document = _document(mail, filenames[mail.pk])
            if unindexed.matches(
                term, unindexed.SentMail(document, mail.created_at, homes[0].language, listed)
            ):
                found.add(thread.pk)
    return list(found)


def _latest_mail(caller: Caller) -> list[OutboundMessage]:
    """Return the latest sent mail that the caller may read, with the start of its text as `start`."""
    sent = OutboundMessage.objects.exclude(NOT_SHOWN)
    if caller.subscriber or caller.confined:
        # Narrow it first, so that mail to other people neither takes time nor counts towards the limit.
        written_to = thread_addresses.written_to_subscriber(caller)
        in_those = OutboundMessage.objects.filter(thread_id__in=written_to.values("thread__uid"))
        by_run = OutboundMessage.objects.filter(run=caller.run)
        sent = sent.filter(pk__in=in_those.values("pk").union(by_run.values("pk")))
    readable = access.readable_of(caller, sent).only(
        *("agent_id", "integration_id", "thread_id", "inbox_id", "created_at"),
        *("from_address", "to", "more_to", "cc", "subject"),
    )
    return list(
        readable.annotate(start=Left("text", CHARACTERS_SEARCHED)).order_by("-created_at")[:MAILS_SEARCHED]
    )


def _label_keys(caller: Caller, thread_pks: list[int]) -> dict[int, set[str]]:
    stored = ThreadLabel.objects.filter(thread__in=thread_pks)
    if (visible := thread_privacy.with_visible_labels(caller)) is not None:
        stored = stored.filter(thread__in=visible.filter(pk__in=thread_pks))
    keys = defaultdict(set)
    for pk, key in stored.values_list("thread_id", "key"):
        keys[pk].add(key)
    return keys


def _document(mail: OutboundMessage, filenames: list[str]) -> Document:
    name, address = parseaddr(mail.from_address)
    return Document(
        subject=mail.subject,
        body=getattr(mail, "start", ""),
        from_name=name,
        from_address=address,
        recipients=[*mail.to_addresses, *mail.cc],
        filenames=filenames,
    )

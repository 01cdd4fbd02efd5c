"""The page that deletes an agent, an inbox or an integration. It first says what goes and what stays."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from activity.models import Listener, Schedule
from email_tools import erasure
from email_tools.erasure import dependants
from email_tools.models import WAITING_STATUSES, FolderDraft, OutboundMessage
from inboxes.models import Inbox, Message
from integrations.admin import markup, scope
from integrations.admin.base import BaseAdmin
from integrations.lib.errors import Refusal
from integrations.models import Agent, ApiKey, Integration

_LOG = "The activity log keeps its entries, without their addresses and subjects."


@dataclass(frozen=True)
class Effects:
    deleted: list[str]
    # What stays, but no longer works as it did.
    affected: list[str]
    kept: list[str]


class DeletingAdmin(BaseAdmin):
    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        if not self.has_delete_permission(request):
            raise PermissionDenied
        if (row := self.get_object(request, object_id)) is None:
            messages.warning(request, f"There is no such {self.opts.verbose_name}. Perhaps it was deleted.")
            return redirect("admin:index")
        if not self.has_delete_permission(request, row):
            raise PermissionDenied
        if request.method == "POST":
            try:
                _delete(row, scope.actor(request))
            except Refusal as refusal:
                why = refusal.error if scope.is_admin(request) else "It is in use."
                messages.error(request, f"Nothing was deleted. {why}")
                return redirect(request.path)
            messages.success(request, f"{row.name} was deleted. A worker now removes what it had stored.")
            return redirect(markup.url_of(self.model))
        return self.render(
            request,
            "mailward/delete.html",
            row,
            blocking=_blocking(request, row),
            effects=_effects(request, row),
            row_url=markup.page_of(row),
        )


def _blocking(request: HttpRequest, row: Agent | Inbox | Integration) -> list[str]:
    names = list(dependants.blocking(row))
    if names and not scope.is_admin(request):  # They may be someone else's.
        return ["the integrations or routed inboxes that use it. Ask an admin to do so."]
    return names


def _delete(row: Agent | Inbox | Integration, actor: str) -> None:
    if isinstance(row, Agent):
        erasure.delete_agent(row, actor)
    elif isinstance(row, Inbox):
        erasure.delete_inbox(row, actor)
    else:
        erasure.delete_integration(row, actor)


def _effects(request: HttpRequest, row: Agent | Inbox | Integration) -> Effects:
    if isinstance(row, Agent):
        return _of_agent(row)
    if isinstance(row, Inbox):
        return _of_inbox(row, with_names=scope.is_admin(request))
    mail = OutboundMessage.objects.filter(integration=row, agent__deleted_at=None).count()
    return Effects(
        deleted=["Its settings and secrets. The provider's delivery events are no longer accepted."],
        affected=[],
        kept=[f"Mail that agents sent through it: {mail:,}", "The account at the provider."],
    )


def _of_agent(agent: Agent) -> Effects:
    return Effects(
        deleted=[
            *_sent("Sent mail, with its files", OutboundMessage.objects.filter(agent=agent)),
            f"API keys: {ApiKey.objects.filter(agent=agent).count():,}",
            *_sentences(Listener.objects.filter(agent=agent), "with its deliveries"),
            *_sentences(Schedule.objects.filter(agent=agent), "with its deliveries"),
            "Its run tokens, its frozen calls, and the webhooks about it.",
        ],
        affected=[],
        kept=["Its inboxes, their received mail, and the status of their threads.", _LOG],
    )


def _of_inbox(inbox: Inbox, *, with_names: bool) -> Effects:
    drafts = FolderDraft.objects.filter(inbox=inbox).values("pk")
    written = OutboundMessage.objects.filter(inbox_id=inbox.pk) | OutboundMessage.objects.filter(
        pk__in=drafts
    )
    affected: list[str] = []
    users: list[tuple[QuerySet[Any], str]] = [
        (Listener.objects.filter(inbox_id=inbox.pk), "which will send no more webhooks"),
        (Agent.objects.filter(inboxes=inbox), "which will no longer read it"),
        (Integration.objects.filter(inbox=inbox), "which will name no inbox"),
    ]
    for rows, effect in users:
        if with_names:
            affected += _sentences(rows, effect)
        elif count := rows.count():  # A member has no access to most of these.
            affected.append(f"{str(rows.model._meta.verbose_name_plural).capitalize()}, {effect}: {count:,}")
    if inbox.via:
        affected.append(f"New mail to {inbox.address} will go to the inbox that it is routed through.")
    kept = ["Mail that agents sent outside its threads, and forwards.", _LOG]
    if inbox.kind == Inbox.Kind.IMAP:
        kept.insert(0, "The mailbox on its server, with any drafts in it.")
    return Effects(
        deleted=[
            f"Received mail: {Message.objects.filter(inbox=inbox).count():,}",
            *_sent("Replies and drafts that agents wrote in it", written),
            "Its threads, files, search entries and secrets, and the webhooks about it.",
        ],
        affected=affected,
        kept=kept,
    )


def _sent(label: str, mail: QuerySet[OutboundMessage]) -> list[str]:
    lines = [f"{label}: {mail.count():,}"]
    if waiting := mail.filter(status__in=WAITING_STATUSES).count():
        lines.append(f"Of those, still waiting, and never to be sent by Mailward: {waiting:,}")
    return lines


def _sentences(rows: QuerySet[Any], effect: str) -> list[str]:
    return [f"{phrase[0].upper()}{phrase[1:]}, {effect}." for phrase in dependants.named(rows)]

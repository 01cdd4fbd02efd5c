"""The approval queue: the mail that waits for a person, oldest first, with one page for each decision.

The content and the decisions are those of the page for sent mail, so the two cannot differ.
"""

from typing import Any
from urllib.parse import urlencode

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse

from email_tools.admin import review, waiting
from email_tools.admin.scope import visible_sent_mail
from email_tools.models import OutboundMessage, Status
from integrations.admin import markup
from integrations.lib.errors import Refusal, UserFacingError

PAGE_SIZE = 50
_MAX_COUNT = 1000
# These say nothing about what will leave, and would fill a phone's screen.
_OMITTED_FACTS = ("Status", "Id", "Context", "Outside the allowlist")


def urls() -> list[URLPattern]:
    return [
        path("approvals/", admin.site.admin_view(list_view), name="approvals"),
        path("approvals/<int:pk>/", admin.site.admin_view(mail_view), name="approval"),
    ]


def waiting_mail(request: HttpRequest) -> QuerySet[OutboundMessage]:
    return visible_sent_mail(request).filter(status=Status.PENDING_APPROVAL).order_by("pk")


def count(request: HttpRequest) -> str:
    """Return how many mails wait, or "" for none. Counting stops at a limit, to stay quick."""
    number = waiting_mail(request).values("pk")[:_MAX_COUNT].count()
    return f"{number}+" if number == _MAX_COUNT else str(number or "")


def list_view(request: HttpRequest) -> HttpResponse:
    if not _sent_mail_admin().has_view_permission(request):
        raise PermissionDenied
    after = request.GET.get("after", "")
    after_pk = int(after) if after.isdecimal() and len(after) < 19 else 0
    found = list(waiting_mail(request).filter(pk__gt=after_pk).prefetch_related("agent")[: PAGE_SIZE + 1])
    if after_pk and not found:
        return redirect("admin:approvals")
    rows = [(mail, review.reveal(markup.short(mail.subject, 120)), waiting.reasons(mail)) for mail in found]
    more_after = found[PAGE_SIZE - 1].pk if len(found) > PAGE_SIZE else None
    return _render(request, "mailward/approvals.html", rows=rows[:PAGE_SIZE], more_after=more_after)


def mail_view(request: HttpRequest, pk: int) -> HttpResponse:
    page = _sent_mail_admin()
    mail = page.row_or_404(request, pk)
    if request.method == "POST":
        return _decide(request, mail)
    if mail.status != Status.PENDING_APPROVAL:
        messages.warning(request, f"{_named(mail)} no longer waits for approval: it is {mail.status}.")
        return redirect(_next_url(request, mail) or "admin:approvals")

    context = page.row_context(request, mail)
    buttons = [
        (button, f"{request.path}?{urlencode({'do': button.name, 'seen': button.seen})}")
        for button, _ in context["buttons"]
    ]
    context |= {
        "buttons": buttons,
        "edit_url": context["edit_url"] and f"{context['edit_url']}?from=queue",
        "facts": [(name, value) for name, value in context["facts"] if name not in _OMITTED_FACTS],
        # Its first event is only that the mail waits. Any further one is an edit.
        "timeline": context["timeline"][1:],
        "original": mail,
        "answered": waiting.answered_mail(request, mail) if mail.is_reply else None,
        "newer": waiting.newer_mail(request, mail),
        "next_url": _next_url(request, mail),
        "in_queue": True,
    }
    return _render(request, "mailward/approval.html", **context)


def _decide(request: HttpRequest, mail: OutboundMessage) -> HttpResponse:
    page = _sent_mail_admin()
    if not page.may_operate(request):
        raise PermissionDenied
    decision = {"approve": page.approve, "reject": page.reject}.get(request.GET.get("do", ""))
    if decision is None:
        return redirect(request.path)
    try:
        outcome = decision(request, mail)
    except (UserFacingError, Refusal) as error:
        messages.error(request, f"{_named(mail)}: {error}")
        if waiting_mail(request).filter(pk=mail.pk).exists():
            return redirect(request.path)
    else:
        # The next page shows another mail, so the message must say which one it is about.
        messages.success(request, f"{_named(mail)}: {outcome}")
    return redirect(_next_url(request, mail) or "admin:approvals")


def _named(mail: OutboundMessage) -> str:
    return f"“{review.reveal(markup.short(mail.subject))}”"


def _next_url(request: HttpRequest, current: OutboundMessage) -> str:
    """Return the page of the next waiting mail. After the newest comes the oldest, which was skipped."""
    ids = waiting_mail(request).values_list("pk", flat=True)
    pk = ids.filter(pk__gt=current.pk).first() or ids.filter(pk__lt=current.pk).first()
    return reverse("admin:approval", args=[pk]) if pk else ""


def _sent_mail_admin() -> Any:
    return admin.site.get_model_admin(OutboundMessage)


def _render(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    request.current_app = admin.site.name
    common = admin.site.each_context(request) | {"title": "Approvals", "count": count(request)}
    return TemplateResponse(request, template, common | context)

"""Builds the admin's sidebar and breadcrumbs."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import lazy

from integrations.admin import scope

_APPROVALS = "Approvals"
_CONNECT = "Connect a mailbox"
# Title, icon, model, and whether members have it too.
_GROUPS = {
    "Emails": [
        ("Threads", "forum", "inboxes.thread", True),
        ("Sent", "send", "email_tools.outboundmessage", True),
        ("Received", "inbox", "inboxes.message", True),
        ("Activity", "history", "activity.activity", True),
        ("Suppressions", "block", "email_tools.suppression", False),
        ("Erasures", "delete_forever", "email_tools.erasure", False),
    ],
    "Agents": [
        ("Agents", "smart_toy", "integrations.agent", True),
        ("API keys", "key", "integrations.apikey", False),
        ("Tools", "build", "email_tools.tool", False),
        ("Listeners", "webhook", "activity.listener", False),
        ("Schedules", "schedule", "activity.schedule", False),
        ("Deliveries", "outbound", "activity.webhookdelivery", False),
    ],
    "Settings": [
        ("Email", "alternate_email", "integrations.integration", False),
        ("Inboxes", "all_inbox", "inboxes.inbox", True),
        ("OAuth apps", "passkey", "inboxes.oauthapp", False),
        ("Management keys", "vpn_key", "integrations.managementkey", False),
        ("Users", "group", "auth.user", False),
    ],
}


def _link(model: str) -> str:
    return reverse(f"admin:{model.replace('.', '_')}_changelist")


def section_of(request: HttpRequest) -> dict[str, str] | None:
    """Return the sidebar entry that the requested page belongs to."""
    if request.path == reverse("admin:inboxes_inbox_connect"):
        return {"group": _CONNECT, "title": _CONNECT, "link": request.path}
    if request.path.startswith(queue := reverse("admin:approvals")):
        return {"group": _APPROVALS, "title": _APPROVALS, "link": queue}
    for group, entries in _GROUPS.items():
        for name, _icon, model, _for_members in entries:
            if request.path.startswith(_link(model)):
                return {"group": group, "title": name, "link": _link(model)}
    return None


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    home = reverse("admin:index")
    groups: list[dict[str, Any]] = [
        {"items": [{"title": "Overview", "icon": "dashboard", "link": home, "active": request.path == home}]}
    ]
    if request.user.has_perm("email_tools.view_outboundmessage"):
        groups[0]["items"].append(_approvals_item(request))
    for title, entries in _GROUPS.items():
        items = [
            {"title": name, "icon": icon, "link": _link(model)}
            for name, icon, model, for_members in entries
            if scope.is_admin(request)
            or (for_members and request.user.has_perm(model.replace(".", ".view_")))
        ]
        groups += [{"title": title, "items": items}] if items else []
    if scope.is_admin(request):
        _add_connect_page(request, groups)
    return groups


def _approvals_item(request: HttpRequest) -> dict[str, Any]:
    # Imported late, because importing an admin page needs the site, which needs this module.
    from email_tools.admin import approval_queue

    # Unfold would take a string for the path of a function.
    badge = lazy(str, str)(count) if (count := approval_queue.count(request)) else None
    item = {"title": _APPROVALS, "icon": "approval", "link": reverse("admin:approvals")}
    return item | {"badge": badge, "badge_variant": "primary"}


def _add_connect_page(request: HttpRequest, groups: list[dict[str, Any]]) -> None:
    link = reverse("admin:inboxes_inbox_connect")
    if request.path == link:
        # Its URL begins with that of the inboxes, so Unfold would mark both.
        for group in groups:
            for item in group["items"]:
                item["active"] = False
    groups[0]["items"].append({"title": _CONNECT, "icon": "add_link", "link": link})

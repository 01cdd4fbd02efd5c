"""Makes and looks up the links with which someone, even without a login, can connect one mailbox."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone

from activity.log import record_change
from inboxes.models import ConsentLink, Inbox
from integrations import fields, vault
from integrations.lib.errors import UserFacingError

LIFETIME = timedelta(hours=1)
_MAX_URL_LENGTH = 2000


class UnusableLink(UserFacingError):
    def __init__(self) -> None:
        super().__init__("It has expired or has been used, or the inbox has changed. Ask for a new link.")


@dataclass(frozen=True)
class NewLink:
    """Only a hash of the URL's secret part is stored, so the URL can be shown only now."""

    url: str = field(repr=False)
    expires_at: datetime


def create(inbox: Inbox, *, actor: str, return_url: str = "") -> NewLink:
    """Make a link that connects this inbox. Raises UserFacingError, or ValidationError for `return_url`."""
    return_url = return_url.strip()
    if return_url:
        _check_return_url(return_url)
    token = secrets.token_urlsafe(32)
    link = _create(inbox, token, actor, return_url)
    record_change(actor, "inbox", inbox.name, {"consent_link": "created"})
    return NewLink(settings.MAILWARD_PUBLIC_URL + reverse("consent_start", args=[token]), link.expires_at)


def create_for_admin(inbox: Inbox, *, actor: str, page: str) -> ConsentLink:
    """Make the link behind the Sign in button. It leads back to the path `page`, and nobody sees its URL."""
    return _create(inbox, secrets.token_urlsafe(32), actor, page)


def find(digest: str) -> ConsentLink:
    """Return the link with its inbox and app, or raise UnusableLink."""
    rows = ConsentLink.objects.select_related("inbox__oauth_app__client_secret")
    link = rows.filter(digest=digest, expires_at__gt=timezone.now()).first()
    if link is None or _obstacle(link.inbox) or link.fingerprint != _fingerprint(link.inbox):
        raise UnusableLink
    return link


def _create(inbox: Inbox, token: str, actor: str, return_url: str) -> ConsentLink:
    if obstacle := _obstacle(inbox):
        raise UserFacingError(obstacle)
    return ConsentLink.objects.create(
        digest=vault.digest(token),
        inbox=inbox,
        fingerprint=_fingerprint(inbox),
        return_url=return_url,
        actor=actor[:255],
        expires_at=timezone.now() + LIFETIME,
    )


def _check_return_url(url: str) -> None:
    try:
        if len(url) > _MAX_URL_LENGTH or not url.isprintable():
            raise ValidationError(f"Give a URL on one line, of at most {_MAX_URL_LENGTH} characters.")
        fields.validate_url(url)
    except ValidationError as error:
        raise ValidationError({"return_url": error.messages}) from None


def _obstacle(inbox: Inbox) -> str:
    """Return why nobody can sign in to this inbox now, or "" if someone can."""
    if inbox.kind != Inbox.Kind.IMAP or inbox.oauth_app is None:
        return "Only an IMAP inbox that names an OAuth app (oauth_app) is connected by signing in."
    if not inbox.oauth_app.active:
        return f"The OAuth app {inbox.oauth_app} is switched off."
    return "" if inbox.active else f"The inbox {inbox} is switched off."


def _fingerprint(inbox: Inbox) -> str:
    """Hash what a person agrees to by signing in: which account, at which servers, and for whom."""
    app = inbox.oauth_app
    assert app is not None
    servers = [inbox.host, inbox.port, inbox.smtp_host, inbox.smtp_port]
    return vault.digest(repr([inbox.username, inbox.owner_id, *servers, app.pk, app.provider, app.token_url]))

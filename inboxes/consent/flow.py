"""OAuth's authorization code flow with PKCE (RFC 6749 and RFC 7636), from the link to the stored grant.

Opening a link stores nothing, because mail scanners and chat previews open links too. The `state` is signed
and names the link, and the PKCE verifier is derived from the state with Mailward's secret key.

authlib is imported inside the functions, so that a process that connects no mailbox does not load it.
"""

import secrets

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.urls import reverse
from django.utils.crypto import salted_hmac

from activity.log import record_change
from inboxes import imap, smtp
from inboxes.consent import links
from inboxes.imap import oauth
from inboxes.models import ConsentLink, Inbox, OAuthApp
from inboxes.sync import access_tokens, logins, polls
from integrations import vault
from integrations.lib.errors import UserFacingError
from integrations.lib.waiting import long_wait

_SALT = "mailward.consent"


class LoginFailed(UserFacingError):
    """The provider gave a token, but the mailbox did not open with it."""


def redirect_uri() -> str:
    """Return the URL that the provider sends the browser back to. Each app must have it registered."""
    return f"{settings.MAILWARD_PUBLIC_URL}{reverse('consent_callback')}"


def authorization_url(link: ConsentLink) -> str:
    """Return the provider's page on which the person signs in and consents."""
    from authlib.oauth2 import OAuth2Client

    app = _app(link)
    if app.provider == OAuthApp.Provider.GOOGLE:
        # Without these two, Google gives a refresh token only at an account's first consent, or never.
        extra = {"access_type": "offline", "prompt": "consent"}
    else:
        extra = {}
    client = OAuth2Client(
        session=None,
        client_id=app.client_id,
        scope=oauth.CONSENT_SCOPES[app.provider],
        redirect_uri=redirect_uri(),
        code_challenge_method="S256",
    )
    state = signing.Signer(salt=_SALT, sep=".").sign(f"{link.digest}.{secrets.token_hex(16)}")
    url, _ = client.create_authorization_url(
        app.authorize_url or oauth.authorize_url(app.provider, app.tenant),
        state=state,
        code_verifier=_verifier(state),
        login_hint=link.inbox.username,
        **extra,
    )
    return str(url)


def link_of(state: str) -> ConsentLink:
    """Return the link that a sign-in with this state began at, or raise UnusableLink."""
    try:
        digest = signing.Signer(salt=_SALT, sep=".").unsign(state).partition(".")[0]
    except signing.BadSignature:
        raise links.UnusableLink from None
    return links.find(digest)


def finish(link: ConsentLink, state: str, code: str) -> str:
    """Exchange the code, test the login and store the grant. Raises UserFacingError, with nothing stored.

    Return a warning if the mailbox can be read but not sent through, and otherwise "".
    """
    from authlib.oauth2.rfc6749.parameters import prepare_token_request

    app, inbox = _app(link), link.inbox
    # Mailward sends the request itself, so that it has the same checks and limits as all the others.
    body = prepare_token_request(
        "authorization_code",
        redirect_uri=redirect_uri(),
        code=code,
        code_verifier=_verifier(state),
        client_id=app.client_id,
        client_secret=vault.read(app.client_secret),
    )
    with long_wait():
        tokens = oauth.exchange_code(app.token_url or oauth.token_url(app.provider, app.tenant), body)
        _check_imap(inbox, tokens.access_token)
        warning = _smtp_problem(inbox, tokens.access_token)
    _store(link, tokens.refresh_token)
    return warning


def _app(link: ConsentLink) -> OAuthApp:
    assert link.inbox.oauth_app is not None  # `links.find` has checked it.
    return link.inbox.oauth_app


def _verifier(state: str) -> str:
    return salted_hmac(f"{_SALT}.verifier", state, algorithm="sha256").hexdigest()


def _check_imap(inbox: Inbox, access_token: str) -> None:
    """Log in under the inbox's user name, which the server refuses for the token of another account."""
    try:
        with imap.connect(logins.imap_login(inbox, "", access_token), logins.TEST_SECONDS) as session:
            # Microsoft may accept the login of another account, and refuse only to open a folder.
            session.open("INBOX")
    except imap.MailboxError as error:
        if error.refused or isinstance(error, imap.FolderUnavailable):
            advice = f"Sign in as {inbox.username} and not with another account, and allow access to mail."
            raise LoginFailed(f"The mailbox did not open. {advice} {error}") from None
        raise LoginFailed(f"The login could not be tested. {error}") from None


def _smtp_problem(inbox: Inbox, access_token: str) -> str:
    """Many Microsoft tenants have SMTP switched off. Their admin can mend that without a new grant."""
    try:
        if inbox.smtp_host:
            login = logins.smtp_login(inbox, "", access_token)
            smtp.log_in(login, logins.TEST_SECONDS).log_out()
    except UserFacingError as error:
        return f"Its mail can be read, but the login for sending failed. {error}"
    return ""


@transaction.atomic
def _store(link: ConsentLink, refresh_token: str) -> None:
    inbox = Inbox.objects.select_for_update(no_key=True).filter(pk=link.inbox_id).first()
    # During the test, the inbox may have been changed, or connected with the same link.
    links.find(link.digest)
    assert inbox is not None
    vault.write(inbox, "oauth_refresh_token", refresh_token)
    inbox.sign_in_again, inbox.last_error = False, ""
    inbox.save(update_fields=["oauth_refresh_token", "sign_in_again", "last_error"])
    ConsentLink.objects.filter(inbox=inbox).delete()
    access_tokens.forget(inbox)
    record_change(link.actor, "inbox", inbox.name, {"oauth_refresh_token": "changed"})
    polls.request_poll(inbox)

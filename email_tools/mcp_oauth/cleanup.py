"""Removes the OAuth codes, tokens and clients that can no longer be used."""

from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone
from oauth2_provider.models import AccessToken, Grant, RefreshToken
from oauth2_provider.settings import oauth2_settings

from email_tools.erasure.batches import delete_in_batches
from email_tools.mcp_oauth import clients, grants

UNUSED_CLIENT_DAYS = 30


def clean_up() -> None:
    now = timezone.now()
    idle = timedelta(seconds=oauth2_settings.REFRESH_TOKEN_EXPIRE_SECONDS)
    grants.end_unowned(grants.active())
    in_use = RefreshToken.objects.filter(
        token_family=OuterRef("token_family"), access_token__expires__gt=now - idle
    )
    grants.end(grants.active().filter(~Exists(in_use)), f"It was not used for {idle.days} days.")

    has_grant = Exists(grants.active().filter(token_family=OuterRef("token_family")))
    # Until its access token expires, a call with it is still recognised, and logged as that of a revoked key.
    delete_in_batches(RefreshToken.objects.filter(~has_grant).exclude(access_token__expires__gt=now))
    # A replaced refresh token is kept for a while, to notice if somebody uses it again.
    delete_in_batches(RefreshToken.objects.filter(revoked__lt=now - idle))
    delete_in_batches(AccessToken.objects.filter(refresh_token__isnull=True))
    delete_in_batches(Grant.objects.filter(expires__lt=now))  # The library's name for an authorization code.
    delete_in_batches(clients.unused().filter(updated__lt=now - timedelta(days=UNUSED_CLIENT_DAYS)))

"""The OAuth server: oauthlib's authorization code flow on django-oauth-toolkit's tables, with our rules."""

import secrets
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone
from oauth2_provider.models import RefreshToken
from oauth2_provider.oauth2_validators import OAuth2Validator
from oauth2_provider.settings import oauth2_settings
from oauthlib.common import Request
from oauthlib.oauth2 import WebApplicationServer

from email_tools.mcp_oauth import clients, grants
from email_tools.mcp_oauth.discovery import resource_url
from integrations.lib.db import lock
from integrations.vault import digest

# A client that runs several calls at once may send one refresh token twice. Within this time the second
# request is only refused. Later it suggests that the token was stolen, and ends the grant.
REUSE_TOLERANCE = timedelta(minutes=1)


class Validator(OAuth2Validator):
    """oauthlib calls these methods. Those for the token endpoint run in one transaction."""

    def validate_redirect_uri(
        self, client_id: str, redirect_uri: str, request: Request, *args: Any, **kwargs: Any
    ) -> bool:
        if not clients.is_safe_redirect(redirect_uri):
            return False
        return bool(super().validate_redirect_uri(client_id, redirect_uri, request, *args, **kwargs))

    def save_authorization_code(
        self, client_id: str, code: dict[str, str], request: Request, *args: Any, **kwargs: Any
    ) -> None:
        request.resource = [resource_url()]  # For the library, no resource would mean any.
        super().save_authorization_code(client_id, {"code": digest(code["code"])}, request, *args, **kwargs)

    def validate_code(
        self, client_id: str, code: str, client: Any, request: Request, *args: Any, **kwargs: Any
    ) -> bool:
        request.code = digest(code)  # The later steps find the stored code by this attribute.
        lock(f"mcp-token:{request.code}")
        if not super().validate_code(client_id, request.code, client, request, *args, **kwargs):
            # OAuth 2.1, 4.1.3: either use of the code may have been a thief's.
            grant = grants.active().filter(token_family=_token_family(request), client=client)
            grants.end(grant, "Its authorization code was used again, so it may have been stolen.")
            return False
        # The consent page stored the choice of agent with the code.
        request.agent = grants.own_agents(request.user).filter(pk=request.claims["agent"]).first()
        return request.agent is not None

    def validate_refresh_token(
        self, refresh_token: str, client: Any, request: Request, *args: Any, **kwargs: Any
    ) -> bool:
        # Of two requests with one token, the second must see that the first has replaced it.
        lock(f"mcp-token:{digest(refresh_token)}")
        token = RefreshToken.objects.filter(token_checksum=digest(refresh_token), application=client).first()
        if token is None or token.resource != [resource_url()]:
            return False
        grant = grants.usable().filter(token_family=token.token_family)
        if token.revoked:
            if token.revoked < timezone.now() - REUSE_TOLERANCE:
                grants.end(grant, "A refresh token was used again, so it may have been stolen.")
            return False
        if not grant.exists():
            return False
        return bool(super().validate_refresh_token(refresh_token, client, request, *args, **kwargs))

    def save_bearer_token(self, token: dict[str, Any], request: Request, *args: Any, **kwargs: Any) -> None:
        super().save_bearer_token(token, request, *args, **kwargs)
        if request.grant_type == "authorization_code":
            family = _token_family(request)
            RefreshToken.objects.filter(token_checksum=digest(token["refresh_token"])).update(
                token_family=family
            )
            grants.start(request.user, request.agent, request.client, family)

    def revoke_token(
        self, token: str, token_type_hint: str | None, request: Request, *args: Any, **kwargs: Any
    ) -> None:
        """Revoking either kind of token ends its whole grant, as RFC 7009 allows."""
        tokens = RefreshToken.objects.filter(application=request.client)
        found = tokens.filter(token_checksum=digest(token)).first()
        found = found or tokens.filter(access_token__token_checksum=digest(token)).first()
        if found:
            grants.end(grants.active().filter(token_family=found.token_family), "Its client revoked it.")


def _token_family(request: Request) -> UUID:
    """Return the id that all tokens from this request's authorization code share.

    The library deletes a used code, so a second use finds the grant by this id. The PKCE verifier is part of
    it, so that someone who has seen only the code, as in a browser's history, cannot end the grant.
    """
    return UUID(digest(f"{request.code} {request.code_verifier}")[:32])


def _new_token(request: Request) -> str:
    return grants.TOKEN_PREFIX + secrets.token_urlsafe(32)


server = WebApplicationServer(
    Validator(), token_generator=_new_token, token_expires_in=oauth2_settings.ACCESS_TOKEN_EXPIRE_SECONDS
)

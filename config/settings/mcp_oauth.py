"""The settings of django-oauth-toolkit, with which MCP clients sign in. See email_tools/mcp_oauth/."""

from django.conf import global_settings

OAUTH2_PROVIDER_APPLICATION_MODEL = "oauth2_provider.Application"
OAUTH2_PROVIDER = {
    "SCOPES": {"mcp": "Use the tools of one agent"},
    "ACCESS_TOKEN_EXPIRE_SECONDS": 3600,
    # Counted from the last refresh, so a grant ends only when it is not used.
    "REFRESH_TOKEN_EXPIRE_SECONDS": 90 * 86400,
    "REFRESH_TOKEN_REUSE_PROTECTION": True,
    "CLIENT_SECRET_HASHER": "client_secret",
    # Claude Code listens on http://localhost, on a different port each time.
    "ALLOW_LOCALHOST_LOOPBACK": True,
    "CIMD_ENABLED": True,
    "CIMD_METADATA_FETCHER": "email_tools.mcp_oauth.metadata_documents.Fetcher",
    "CIMD_REGISTRATION_PERMISSION_CLASSES": ["email_tools.mcp_oauth.metadata_documents.OnlyForConsent"],
    "COMPLIANT_BCP_RFC9700_IMPLICIT_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PASSWORD_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PKCE_METHOD": True,
    "COMPLIANT_BCP_RFC9700_ACCESS_TOKEN_TRANSPORT": True,
    "COMPLIANT_BCP_RFC9700_AUTHZ_RESPONSE_ISS": True,
    # Store only the hash of each token.
    "COMPLIANT_BCP_RFC9700_TOKEN_STORAGE": True,
}
PASSWORD_HASHERS = [*global_settings.PASSWORD_HASHERS, "email_tools.mcp_oauth.hashers.ClientSecretHasher"]
# It warns of redirects to http://. Mailward accepts those only for loopback addresses.
SILENCED_SYSTEM_CHECKS = ["oauth2_provider.W008"]

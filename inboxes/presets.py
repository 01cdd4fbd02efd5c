"""The settings of well-known mail hosts, for the inbox form and the page "Connect a mailbox".

They come from the hosts' published instructions. None has been tried with a real account.
"""

from dataclasses import dataclass
from typing import Any

from inboxes.models import Inbox


@dataclass(frozen=True)
class Preset:
    """One mail host."""

    host: str
    smtp_host: str
    smtp_security: str
    # What a person must do at the host before Mailward can log in.
    advice: str
    # The domains of the addresses that the host itself gives out. A leading dot means any subdomain.
    domains: tuple[str, ...] = ()
    # A key of `inboxes.mime.verification.PRESETS`, or empty if the host has none there.
    trusted_authserv_id: str = ""
    # The OAuth providers that the host accepts, the usual one first. "" stands for a password.
    logins: tuple[str, ...] = ("",)
    port: int = 993
    # None means the usual port for `smtp_security`.
    smtp_port: int | None = None

    def receiving_settings(self) -> dict[str, Any]:
        return {
            "host": self.host,
            "port": self.port,
            "security": Inbox.Security.TLS,
            "oauth_provider": self.logins[0],
            "trusted_authserv_id": self.trusted_authserv_id,
        }

    def sending_settings(self) -> dict[str, Any]:
        return {"smtp_host": self.smtp_host, "smtp_port": self.smtp_port, "smtp_security": self.smtp_security}


_ZOHO_ADVICE = (
    "Turn on IMAP access in Zoho Mail's settings. With two-factor authentication, use an app password. "
    "For an account outside Zoho's US data centre, choose Another host."
)

PRESETS = {
    "Gmail": Preset(
        host="imap.gmail.com",
        smtp_host="smtp.gmail.com",
        smtp_security=Inbox.Security.TLS,
        advice="Gmail needs an app password or OAuth. To create an app password, first turn on 2-Step "
        "Verification for the account.",
        domains=("gmail.com", "googlemail.com"),
        trusted_authserv_id="gmail",
        logins=("", Inbox.OAuthProvider.GOOGLE),
    ),
    "Microsoft 365": Preset(
        host="outlook.office365.com",
        smtp_host="smtp.office365.com",
        smtp_security=Inbox.Security.STARTTLS,
        advice="Microsoft 365 takes OAuth only, and no password. Register an app in Microsoft Entra, "
        "and enter its details below.",
        domains=(".onmicrosoft.com", "outlook.com", "hotmail.com", "live.com"),
        trusted_authserv_id="microsoft",
        logins=(Inbox.OAuthProvider.MICROSOFT,),
    ),
    "Fastmail": Preset(
        host="imap.fastmail.com",
        smtp_host="smtp.fastmail.com",
        smtp_security=Inbox.Security.TLS,
        advice="Fastmail needs an app password with access to IMAP and SMTP.",
        domains=("fastmail.com", "fastmail.fm"),
        trusted_authserv_id="fastmail",
    ),
    "iCloud": Preset(
        host="imap.mail.me.com",
        smtp_host="smtp.mail.me.com",
        smtp_security=Inbox.Security.STARTTLS,
        advice="iCloud needs an app-specific password. For an address at your own domain, enter the "
        "account's iCloud address as the user name.",
        domains=("icloud.com", "me.com", "mac.com"),
        trusted_authserv_id="icloud",
    ),
    "Yahoo": Preset(
        host="imap.mail.yahoo.com",
        smtp_host="smtp.mail.yahoo.com",
        smtp_security=Inbox.Security.TLS,
        advice="Yahoo needs an app password.",
        domains=("yahoo.com", "yahoo.co.uk", "yahoo.de", "yahoo.fr", "ymail.com", "rocketmail.com"),
        trusted_authserv_id="yahoo",
    ),
    "Zoho": Preset(
        host="imap.zoho.com",
        smtp_host="smtp.zoho.com",
        smtp_security=Inbox.Security.TLS,
        advice=_ZOHO_ADVICE,
        domains=("zoho.com", "zohomail.com"),
    ),
    "Zoho, with your own domain": Preset(
        host="imappro.zoho.com",
        smtp_host="smtppro.zoho.com",
        smtp_security=Inbox.Security.TLS,
        advice=_ZOHO_ADVICE,
    ),
}


def name_for(address: str) -> str:
    """Return the name of the preset that a normalised address belongs to, or "" for an unknown domain."""
    domain = address.rpartition("@")[2]
    for name, preset in PRESETS.items():
        for known in preset.domains:
            if domain == known or (known.startswith(".") and domain.endswith(known)):
                return name
    return ""

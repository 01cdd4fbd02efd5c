"""Why a server refused a login, and what to do about it.

IMAP has no codes for most of these causes, so they are recognised by the words that the large hosts use.
"""

import re

# The first pattern that matches gives the advice.
_KNOWN_CAUSES = {
    r"app(lication)?[- ](specific )?password": (
        "This account needs an app password. Create one in its security settings, and enter that instead."
    ),
    r"not enabled for IMAP|enable IMAP|IMAP[\w ]{0,20} (disabled|not enabled|turned off)": (
        "IMAP is disabled for this account. Turn it on in the account's mail settings, or ask its admin to."
    ),
    r"authenticated but not connected": (
        "Microsoft accepted the login, but did not open the mailbox. Check that IMAP is enabled for it, "
        "and that this user or app has been given access to it."
    ),
    r"BasicAuthBlocked|basic auth\w* is (disabled|blocked)": (
        "This server takes only OAuth logins. Set up OAuth for this inbox."
    ),
    r"\[WEBALERT|web login required|via (a|your) web browser": (
        "The host has blocked this login until the user confirms it. Sign in to the account in a browser."
    ),
    r"\[EXPIRED\]": "The login has expired. Renew it with the mail host, and enter the new one here.",
    r"\[CONTACTADMIN\]": "The host has blocked this account. Contact its admin.",
}


def is_temporary(answer: str) -> bool:
    """Whether the server blames a fault of its own, and not the login."""
    return bool(re.search(r"unavailable|\[SERVERBUG\]|\[INUSE\]", answer, re.IGNORECASE))


def known_cause(answer: str) -> str | None:
    """Advice for an answer that names its cause, or None."""
    for pattern, advice in _KNOWN_CAUSES.items():
        if re.search(pattern, answer, re.IGNORECASE):
            return advice
    return None


def login_advice(answer: str, *, oauth: bool) -> str:
    """Return what to do about a refused login, with general advice if the answer names no cause."""
    if advice := known_cause(answer):
        return advice
    if oauth:
        return (
            "The server refused the OAuth token. Check the user name, that the token has the IMAP scope, "
            "and that the app may use this mailbox."
        )
    # Yahoo, iCloud and Fastmail give this same answer to the account's ordinary password.
    return (
        "The server refused the user name or password. Check both. "
        "Many hosts need an app password, and Microsoft 365 needs OAuth."
    )

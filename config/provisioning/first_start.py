"""What `mailward up` creates on a new installation: an admin user, and a sandbox agent to try."""

import json
import secrets

from django.contrib.auth.models import User

from config.provisioning.file import apply_tables
from config.settings import environment
from integrations.auth.credentials import generate_key
from integrations.lib.errors import UserFacingError
from integrations.models import Agent, ApiKey, Integration

_ADDRESS = "agent@sandbox.example"


def ensure_admin() -> str:
    """Create the user `admin` if there is no admin. Return its login for printing, or "" if not made."""
    if User.objects.filter(is_superuser=True).exists():
        return ""
    if User.objects.filter(username="admin").exists():
        raise UserFacingError(
            "There is no admin, and the name `admin` is taken. Run `mailward createsuperuser`."
        )
    given = environment.text("MAILWARD_ADMIN_PASSWORD")
    password = given or secrets.token_urlsafe(15)
    User.objects.create_superuser("admin", password=password)
    return "user admin, " + ("password from MAILWARD_ADMIN_PASSWORD" if given else f"password {password}")


def make_sandbox(url: str) -> str:
    """Create an agent that can mail its own inbox, unless any agent or integration exists.

    Return instructions for trying it, or "" if nothing was created.
    """
    if Integration.objects.exists() or Agent.objects.exists():
        return ""
    agent = {"owner_email": "owner@sandbox.example", "allowlist": [_ADDRESS], "inboxes": ["demo"]}
    apply_tables(
        {
            "integrations": [{"name": "sandbox", "provider": "sandbox", "from_address": _ADDRESS}],
            "inboxes": [{"name": "demo", "kind": "raw", "address": _ADDRESS}],
            "agents": [{"name": "demo", "integration": "sandbox", **agent}],
        }
    )
    row = ApiKey(name="first", agent=Agent.objects.get(name="demo"))
    key = generate_key(row)
    row.save()

    def curl(tool: str, **arguments: object) -> str:
        headers = f"-H 'Authorization: Bearer {key}' -H 'Content-Type: application/json'"
        return f"curl -sS -w '\\n' {url}/api/v1/tools/{tool} {headers} -d '{json.dumps(arguments)}'"

    return "\n".join(
        [
            "The agent `demo` sends through the sandbox, so no mail leaves this machine.",
            "Its key is shown only this once. In another terminal, send a mail and read it back:\n",
            curl("send_email", to=_ADDRESS, subject="Hello", body_text="My first mail."),
            "sleep 2",
            curl("check_email"),
        ]
    )

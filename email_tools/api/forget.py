"""The arguments of POST /api/v1/forget."""

from email_tools.tools.arguments.base import Arguments, identifier
from integrations.auth.credentials import Caller
from integrations.lib.errors import not_found
from integrations.models import ApiKey


class ForgetArguments(Arguments):
    key = identifier("The name of one of this agent's keys, not the key itself.")


def key_named(caller: Caller, name: str) -> ApiKey:
    key = caller.agent.keys.filter(name__iexact=name).first()
    if key is None:
        raise not_found("key", "Give the name of one of this agent's keys, not the key itself.")
    return key

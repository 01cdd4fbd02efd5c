"""Filters rows by an email address, or by everyone at one domain."""

import re
from typing import Any

from django.db.models import CharField, Func, Q
from django.db.models.lookups import Exact

from integrations.lib import addresses


class Domain(Func):
    """The end of an address from its last @, in lower case, such as "@example.com".

    A column that is filtered by domain needs an index on this expression.
    """

    # SQLite cannot search a string from its end. So RTRIM removes every trailing character that is not an @,
    # and the length of what remains is the position of the last @.
    template = (
        "LOWER(SUBSTR(%(expressions)s, LENGTH(RTRIM(%(expressions)s, REPLACE(%(expressions)s, '@', '')))))"
    )
    output_field: Any = CharField()
    arity = 1


def parse(text: str) -> str:
    """Return a normalised address or "@domain". Raise `BadAddress` with a message for the caller.

    An address may be written as `Name <a@b>`, and a domain also as `example.com` or `*@example.com`.
    """
    domain = re.fullmatch(r"<?(?:\*?@)?([^@\s<>]*)>?", text.strip())
    if "@" in text and not domain:
        return addresses.parse(text)
    try:
        return addresses.parse(f"x@{domain[1] if domain else ''}").removeprefix("x")
    except addresses.BadAddress:
        raise addresses.BadAddress(
            f"{text[:100]!r} is neither an address nor a domain. Give ada@example.com or @example.com."
        ) from None


def condition(column: str, wanted: str) -> Q:
    """Match a column of normalised addresses against a result of `parse`. A subdomain is another domain."""
    if wanted.startswith("@"):
        return Q(Exact(Domain(column), wanted))
    return Q(**{column: wanted})

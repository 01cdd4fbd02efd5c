"""Finds and removes one address in text and in JSON values."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Q, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import IContains

from activity.erasure import ERASED
from inboxes.erased import normalised


class Mentions:
    """Matches an address in any case, but not as a part of a longer one."""

    def __init__(self, address: str) -> None:
        self.address = address
        local_part, _, domain = address.rpartition("@")
        self._pattern = re.compile(
            rf"(?<![\w.+%-])(?<!\w'){re.escape(local_part)}@[\w-]+(?:\.[\w-]+)*", re.IGNORECASE
        )
        # The part of the address that has only one spelling, apart from the case of ASCII letters.
        self.ascii_part = "@".join(
            part if part.isascii() and "xn--" not in part else "" for part in (local_part, domain)
        )

    def likely_in(self, *columns: str) -> Q:
        """Return a filter for at least those rows in which one of these columns has the address."""
        condition = Q()
        for column in columns:
            condition |= Q(IContains(Cast(column, TextField()), self.ascii_part))
        return condition

    def is_among(self, addresses: Iterable[str]) -> bool:
        """Compare whole addresses. In running text, d@example.org would be found in r&d@example.org."""
        return self.address in map(normalised, addresses)

    def found_in(self, value: Any) -> bool:
        return any(self._is_it(match) for text in _strings(value) for match in self._pattern.finditer(text))

    def removed_from(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._pattern.sub(lambda match: ERASED if self._is_it(match) else match[0], value)
        if isinstance(value, list):
            return [self.removed_from(item) for item in value]
        if isinstance(value, dict):
            return {self.removed_from(key): self.removed_from(item) for key, item in value.items()}
        return value

    def _is_it(self, match: re.Match[str]) -> bool:
        return normalised(match[0]) == self.address


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)

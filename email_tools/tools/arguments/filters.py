"""Fields for the arguments that tools which list mail share: times, addresses and limits."""

from datetime import datetime
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from email_tools.tools.arguments.base import Parsed
from integrations.lib import address_filter, times


def _parse_time(text: str) -> datetime:
    return times.parse_time(text, timezone.get_current_timezone(), timezone.now())


class Time(Parsed):
    """A time, a date or a span back from now, in the zone that was passed to `validate`.

    A default is written as a caller would write it, such as "5m". The description of a tool that has such a
    field explains the accepted forms and names the agent's zone, so `help_text` need not.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(_parse_time, **options)

    def get_default(self) -> Any:
        return self.parse(str(super().get_default()))


class AddressOrDomain(Parsed):
    """An address or "@domain", to pass to `address_filter.condition`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(address_filter.parse, **options)


class Limit(serializers.IntegerField):
    """How much to return. A number above `maximum` gives the maximum."""

    def __init__(self, *, maximum: int, min_value: int = 1, **options: Any) -> None:
        self.maximum = maximum
        super().__init__(min_value=min_value, **options)

    def to_internal_value(self, data: Any) -> int:
        # DRF would refuse a number that JSON writes with an exponent, such as 1e20.
        if isinstance(data, int | float) and data > self.maximum:
            return self.maximum
        return min(super().to_internal_value(data), self.maximum)

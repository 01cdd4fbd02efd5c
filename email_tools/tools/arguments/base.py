"""Serializers and fields that read arguments as models type them."""

import difflib
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from integrations.lib.errors import invalid

_NOT_ON_ONE_LINE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")


class Arguments(serializers.Serializer[Any]):
    """Null, and an empty string for an optional argument, mean absent. Unknown names are refused."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValidationError({"arguments": ["This must be a JSON object."]})
        given = {name: value for name, value in data.items() if not self.absent(name, value)}
        unknown = [name for name in given if name not in self.fields]
        errors: dict[str, Any] = {name[:100]: [self._unknown(name[:100])] for name in unknown[:20]}
        try:
            values = super().to_internal_value(given)
        except ValidationError as error:
            raise ValidationError({**errors, **error.detail}) from None  # type: ignore[misc, dict-item]
        if errors:
            raise ValidationError(errors)
        return values

    def absent(self, name: str, value: Any) -> bool:
        optional = name in self.fields and not self.fields[name].required
        return value is None or (optional and isinstance(value, str) and (not value or value.isspace()))

    def _unknown(self, name: str) -> str:
        close = difflib.get_close_matches(name.lower(), list(self.fields), n=1)
        advice = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(self.fields)}."
        return f"There is no such argument. {advice}"


class Line(serializers.CharField):
    def to_internal_value(self, data: Any) -> Any:
        text = super().to_internal_value(data)
        if _NOT_ON_ONE_LINE.search(text):
            raise ValidationError("This must be one line, without control characters.")
        return text


class Body(serializers.CharField):
    """Text that is kept exactly as it was given."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> Any:
        text = super().to_internal_value(data)
        if text.isspace():
            self.fail("blank")
        if self.max_length and len(text) > self.max_length:  # Before the other validators walk all of it.
            self.fail("max_length", max_length=self.max_length)
        return text


class Parsed(serializers.Field[Any, Any, Any, Any]):
    """A string that a function reads, raising ValueError with what is wrong."""

    def __init__(self, parse: Callable[[str], Any], **options: Any) -> None:
        self.parse = parse
        super().__init__(**options)

    def to_internal_value(self, data: Any) -> Any:
        try:
            if not isinstance(data, str):
                raise ValueError(f"This must be a string. {self.help_text or ''}".strip())
            return self.parse(data)
        except ValueError as error:
            raise ValidationError(str(error)) from None


class Items(serializers.ListField):
    """A list whose length is checked before its items are."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, list) and self.max_length and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return super().to_internal_value(data)


class Choice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, str) and (word := data.strip().lower()) in self.choices:
            return word
        raise ValidationError(f"This must be one of: {', '.join(self.choices)}.")


def identifier(help_text: str, **options: Any) -> Line:
    return Line(max_length=200, help_text=help_text, **options)


@cache
def _reader(kind: type[Arguments]) -> Arguments:
    # Building the fields costs more than validating with them, and they keep no state.
    return kind()


def read(kind: type[Arguments], data: Any) -> dict[str, Any]:
    """The validated arguments, or an `invalid_arguments` refusal that names each bad one."""
    try:
        return dict(_reader(kind).run_validation({} if data is None else data))
    except ValidationError as error:
        assert isinstance(error.detail, dict)
        raise invalid({str(name): list(_messages(detail)) for name, detail in error.detail.items()}) from None


def _messages(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            step = f"Item {key + 1}" if isinstance(key, int) else "" if key == "arguments" else key
            yield from _messages(inner, ", ".join(filter(None, (place, step))))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _messages(inner, place)
    else:
        yield f"{place}: {detail}" if place else str(detail)

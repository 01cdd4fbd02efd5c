"""Serializers and fields that accept arguments in the loose ways that language models write them."""

import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import cache
from typing import Any

from django.utils import timezone
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from integrations.lib.errors import Refusal, invalid
from integrations.lib.http import parse_json

_NOT_ON_ONE_LINE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")


def single(value: Any) -> Any:
    """Return the item of a list of one, None for an empty list, and any other value unchanged."""
    if isinstance(value, list) and len(value) <= 1:
        return value[0] if value else None
    return value


def decode_json(value: Any) -> Any:
    """Decode a list or an object that is written as a string of JSON, as models often do."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(Refusal):
            return parse_json(value)
    return value


class Arguments(serializers.Serializer[Any]):
    """The base class of every tool's arguments.

    A null counts as an absent argument, and so does a blank string for an optional one. A list of one
    stands for its item. An unknown argument is refused by name, with a suggestion.
    """

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValidationError({"arguments": ["This must be a JSON object."]})
        given = {}
        for name, value in data.items():
            if self._takes_one_value(name):
                value = single(value)
            if not self.is_absent(name, value):
                given[name] = value
        unknown = [name for name in given if name not in self.fields]
        errors: dict[str, Any] = {
            name[:100]: [self._unknown_argument_message(name[:100])] for name in unknown[:20]
        }
        for name, value in given.items():
            if isinstance(value, list) and self._takes_one_value(name):
                errors[name] = ["This takes one value, not a list of several."]
        try:
            values = super().to_internal_value(given)
        except ValidationError as error:
            raise ValidationError({**error.detail, **errors}) from None  # type: ignore[misc, dict-item]
        if errors:
            raise ValidationError(errors)
        return values

    def _takes_one_value(self, name: str) -> bool:
        return name in self.fields and not isinstance(self.fields[name], serializers.ListField)

    def is_absent(self, name: str, value: Any) -> bool:
        optional = name in self.fields and not self.fields[name].required
        return value is None or (optional and isinstance(value, str) and (not value or value.isspace()))

    def _unknown_argument_message(self, name: str) -> str:
        close = difflib.get_close_matches(name.lower(), list(self.fields), n=1)
        advice = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(self.fields)}."
        return f"There is no such argument. {advice}"


class Line(serializers.CharField):
    """Text without line breaks or control characters, which could otherwise inject a mail header."""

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
        # Refuse a huge text now, before DRF's validators go through it character by character.
        if self.max_length and len(text) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return text


class Parsed(serializers.Field[Any, Any, Any, Any]):
    """A string that `parse` converts to a value. `parse` raises ValueError to say what is wrong with it."""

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
    """A list, or one item that stands for a list of one. Use it for every argument that is a list."""

    def to_internal_value(self, data: Any) -> Any:
        data = decode_json(data)
        if not isinstance(data, list):
            data = [data]
        # Check the length before the items, so that a huge list is refused quickly.
        if self.max_length and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return super().to_internal_value(data)


class Choice(serializers.Field[Any, Any, Any, Any]):
    """One of a few lower-case words, accepted in any case.

    The words come from a function, because they may depend on tools that are registered later.
    """

    def __init__(self, get_choices: Callable[[], list[str]], **options: Any) -> None:
        self.get_choices = get_choices
        super().__init__(**options)

    def to_internal_value(self, data: Any) -> Any:
        choices = self.get_choices()
        if isinstance(data, str) and (word := data.strip().lower()) in choices:
            return word
        raise ValidationError(f"This must be one of: {', '.join(choices)}.")


class NestedArguments(serializers.Field[Any, Any, Any, Any]):
    """Another tool's arguments, which are left for that tool's serializer to validate.

    `get_options` returns the serializers that they may be meant for, from which the schema is made.
    """

    def __init__(self, get_options: Callable[[], list[type[Arguments]]], **options: Any) -> None:
        self.get_options = get_options
        super().__init__(**options)

    def to_internal_value(self, data: Any) -> Any:
        data = decode_json(data)
        if not isinstance(data, dict):
            raise ValidationError("This must be a JSON object.")
        return data


class Identifier(Line):
    """The id, cursor or name of something stored. The tool must look it up through an `access` module."""


def identifier(help_text: str, **options: Any) -> Identifier:
    return Identifier(max_length=200, help_text=help_text, **options)


@cache
def serializer_for(arguments: type[Arguments]) -> Arguments:
    """Return a shared instance. Building its fields costs more than validating, and they keep no state."""
    return arguments()


def validate(arguments: type[Arguments], data: Any, zone: tzinfo = UTC) -> dict[str, Any]:
    """Return the validated arguments, or raise an `invalid_arguments` refusal that names each bad one.

    `zone` is the time zone in which `Time` fields read a date.
    """
    try:
        with timezone.override(zone):
            return dict(serializer_for(arguments).run_validation({} if data is None else data))
    except ValidationError as error:
        assert isinstance(error.detail, dict)
        raise invalid({str(name): list(_messages(detail)) for name, detail in error.detail.items()}) from None


def _messages(detail: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Flatten DRF's nested errors into messages such as "Item 2, filename: This field is required."."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            if isinstance(key, int):
                yield from _messages(inner, (*path, f"Item {key + 1}"))
            elif key in ("", "arguments"):  # The error is about the object as a whole.
                yield from _messages(inner, path)
            else:
                yield from _messages(inner, (*path, key))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _messages(inner, path)
    elif path:
        yield f"{', '.join(path)}: {detail}"
    else:
        yield str(detail)

"""Converts one value of the config file to its Python type, forgiving case, spaces and quotes."""

import difflib
import os
import re
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower

from integrations.lib.text import matching_choice

_YES_NO = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Return the error message for an unknown name, with the closest known name as a suggestion."""
    known = list(known)
    close = difflib.get_close_matches(name.lower(), known, n=1)
    advice = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(known[:40]) or 'none'}."
    return f"There is no such {what}. {advice}"


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int) or "\0" in str(value):
        raise ValidationError("This must be text in quotes.")
    return str(value).strip()


def names(value: Any) -> list[str]:
    """Read a TOML list, or one string whose items are separated by commas, semicolons or line breaks."""
    items = re.split(r"[,;\n]", value) if isinstance(value, str) else value
    if not isinstance(items, list):
        raise ValidationError('This must be a list, such as ["one", "two"].')
    return [name for name in map(text, items) if name]


def for_field(field: Any, value: Any) -> Any:
    """Convert a value to the type of a model field. The model validates it afterwards."""
    if isinstance(field, models.JSONField):
        return [value] if isinstance(value, str) else names(value)
    if value == "" and not isinstance(field, models.BooleanField):
        return field.get_default()
    if isinstance(field, models.BooleanField):
        if (word := str(value).strip().lower()) not in _YES_NO:
            raise ValidationError("This must be true or false.")
        return _YES_NO[word]
    if isinstance(field, models.IntegerField):
        if not re.fullmatch(r"-?[0-9]{1,9}(\.0)?", str(value).strip()):
            raise ValidationError("This must be a whole number, of at most nine digits.")
        return int(float(value))
    if field.choices:
        choices = [choice for choice, _ in field.choices]
        if (choice := matching_choice("off" if value is False else str(value), choices)) is None:
            raise ValidationError(f"This must be one of: {', '.join(choices)}.")
        return choice
    return text(value)


def _name_column(model: type[models.Model]) -> str:
    return "username" if model is User else "name"


def find_named(rows: models.QuerySet[Any], name: str) -> Any:
    """Return the row with this name, or None. An exact match is preferred to one in another case."""
    column, name = _name_column(rows.model), name.strip()
    # The same expression as in the unique index on names, so that the database uses that index.
    matches = list(rows.alias(lower_name=Lower(column)).filter(lower_name=Lower(models.Value(name))))
    if not matches and not name.isascii():  # SQLite knows the case of ASCII letters only.
        ids = [pk for pk, other in rows.values_list("pk", column) if other.lower() == name.lower()]
        matches = list(rows.filter(pk__in=ids))
    exact = [row for row in matches if getattr(row, column) == name]
    return (exact or matches)[0] if matches else None


def row_named(model: type[models.Model], name: str) -> Any:
    """Return the row with this name, or raise ValidationError with a suggestion."""
    rows = model._default_manager.all()
    if row := find_named(rows, name):
        return row
    known = rows.values_list(_name_column(model), flat=True)
    raise ValidationError(unknown(f"{model._meta.verbose_name} as {name!r}", name, known))


def secret(variable: Any) -> str:
    """Return the value of the named environment variable."""
    name = text(variable)
    value = os.environ.get(name, "").strip()
    if value:
        return value
    # Text that does not look like a variable's name may be the secret itself, so never print it.
    if re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]{1,24}", name):
        raise ValidationError(f"The environment variable {name} is not set.")
    raise ValidationError("No environment variable of this name is set. Give its name here, not the secret.")

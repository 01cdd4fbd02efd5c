"""Model fields of this app. Migrations import this module, so its path and class names must not change."""

import re
import unicodedata
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

MAX_LABELS = 200
MAX_LABEL_LENGTH = 64
MAX_EXTRA_FOLDERS = 20


def label_key(name: str) -> str:
    """Return the form in which labels are stored and compared, which ignores case and extra spaces."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def folder_key(name: str) -> str:
    """Return the form in which folder names are compared. Gmail and Microsoft ignore their case."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def split_labels(entries: list[str]) -> list[str]:
    """Split entries at commas and line breaks, and drop empty and repeated names."""
    names: dict[str, str] = {}
    for part in re.split(r"[,\r\n]", ",".join(entries)):
        if name := " ".join(part.split()):
            names.setdefault(label_key(name), name)
    return list(names.values())


class LabelsField(models.JSONField[list[str], list[str]]):
    """A list of label names. It also accepts pasted text and splits it."""

    def clean(self, value: Any, model_instance: models.Model | None) -> Any:
        entries = [value] if isinstance(value, str) else value or []
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            raise ValidationError('This must be a list of names, such as ["billing", "bug"].')
        names = split_labels(entries)
        if len(names) > MAX_LABELS:
            raise ValidationError(f"An inbox can have at most {MAX_LABELS} labels.")
        for name in names:
            if len(name) > MAX_LABEL_LENGTH:
                raise ValidationError(f"A label can have at most {MAX_LABEL_LENGTH} characters.")
            if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
                raise ValidationError("A label cannot hold control characters.")
        return super().clean(names, model_instance)


class FoldersField(models.JSONField[list[str], list[str]]):
    """A list of IMAP folder names. It also accepts text with one name on each line."""

    def clean(self, value: Any, model_instance: models.Model | None) -> Any:
        entries = [value] if isinstance(value, str) else value or []
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            raise ValidationError('This must be a list of folder names, such as ["Invoices"].')
        lines = (line.strip() for entry in entries for line in entry.splitlines())
        names = list(dict.fromkeys(line for line in lines if line))
        if len(names) > MAX_EXTRA_FOLDERS:
            raise ValidationError(f"An inbox can have at most {MAX_EXTRA_FOLDERS} extra folders.")
        if not all(name.isprintable() and len(name) <= 255 for name in names):
            raise ValidationError("A folder's name has at most 255 characters, and no control characters.")
        return super().clean(names, model_instance)

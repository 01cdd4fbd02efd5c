"""Cleans untrusted text so that it is safe to store and to show."""

import re
from collections.abc import Iterable

# PostgreSQL refuses NUL, and half a surrogate pair cannot be encoded. The rest are invisible:
# control characters, and the tag characters that can spell out a hidden sentence.
_UNSAFE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\U000e0000-\U000e007f]")
# For ASCII text, translating is several times faster than the regular expression.
_SAFE_ASCII = [None if _UNSAFE.match(chr(code)) else code for code in range(128)]


def storable(text: str) -> str:
    """Remove the characters that a database rejects or that a reader cannot see."""
    return text.translate(_SAFE_ASCII) if text.isascii() else _UNSAFE.sub("", text)


def one_line(text: object, limit: int = 500) -> str:
    """Clean the text, collapse its whitespace and cut it to `limit`. Return "" for anything but a string."""
    if not isinstance(text, str):
        return ""
    # Cut early too, so that huge input costs no time. The margin is for characters that get removed.
    return " ".join(storable(text[: limit * 4]).split())[:limit]


def matching_choice(typed: str, choices: Iterable[str]) -> str | None:
    """Return the choice that was meant, whatever its case and separators: `two_way` for "Two Way"."""

    def key(text: str) -> str:
        return re.sub(r"[\s_-]", "", text.lower())

    return next((choice for choice in choices if key(choice) == key(typed)), None)

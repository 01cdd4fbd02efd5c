"""A URL that was found, and what a mail client would do with it."""

from enum import Enum, auto
from typing import NamedTuple


class Use(Enum):
    # Opened by a click, or by a scanner that follows links.
    LINK = auto()
    # Loaded without a click: a picture, a font or a sound.
    PICTURE = auto()
    # Loaded without a click, and able to load more: a style sheet, a frame or a redirect.
    DOCUMENT = auto()
    # Not a URL, but something that could hide one, such as a script.
    UNKNOWN = auto()


class Found(NamedTuple):
    url: str
    use: Use


def unknown(source: str) -> Found:
    """Report something that a finder cannot follow, by its first characters."""
    return Found(source[:100], Use.UNKNOWN)

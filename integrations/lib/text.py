"""Outside text, made fit for a database and a page."""

import re

# PostgreSQL refuses NUL, and half a surrogate pair cannot be encoded. The rest a person never sees:
# control characters, and the tag characters that can spell out a hidden sentence.
_UNFIT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\U000e0000-\U000e007f]")


def storable(text: str) -> str:
    return _UNFIT.sub("", text)


def one_line(text: object, most: int = 500) -> str:
    """Anything but a string is empty."""
    return " ".join(storable(text[: most * 4]).split())[:most] if isinstance(text, str) else ""

"""Colours as HTML mail writes them, and whether text in one can be read on another."""

import colorsys
import re
from functools import lru_cache

# Red, green and blue up to 255, and opacity up to 1.
Colour = tuple[float, float, float, float]
WHITE: Colour = (255, 255, 255, 1)
# Of 255. #eee on white is below it, and the lightest grey in use for small print is well above.
_LEAST_DIFFERENCE = 20

# The basic names, and those that are nearly white. Any other is taken to be readable.
_NAMES = {
    "white": "fff", "black": "000", "red": "f00", "lime": "0f0", "blue": "00f", "yellow": "ff0",
    "aqua": "0ff", "cyan": "0ff", "fuchsia": "f0f", "magenta": "f0f", "gray": "808080", "grey": "808080",
    "silver": "c0c0c0", "maroon": "800000", "green": "008000", "navy": "000080", "olive": "808000",
    "purple": "800080", "teal": "008080", "orange": "ffa500", "snow": "fffafa", "ivory": "fffff0",
    "azure": "f0ffff", "mintcream": "f5fffa", "honeydew": "f0fff0", "ghostwhite": "f8f8ff",
    "whitesmoke": "f5f5f5", "aliceblue": "f0f8ff", "floralwhite": "fffaf0", "seashell": "fff5ee",
    "lavenderblush": "fff0f5", "transparent": "0000",
}  # fmt: skip


@lru_cache(maxsize=1024)
def parse(value: str) -> Colour | None:
    value = _NAMES.get(value, value).removeprefix("#")
    if re.fullmatch(r"[0-9a-f]{3,4}", value):
        value = "".join(digit * 2 for digit in value)
    if re.fullmatch(r"(?:[0-9a-f]{2}){3,4}", value):
        red, green, blue, opacity = bytes.fromhex(f"{value}ff"[:8])
        return red, green, blue, opacity / 255
    found = re.findall(r"(\d{0,9}\.?\d{1,9})(%?)", value) if value.startswith(("rgb", "hsl")) else []
    if len(found) not in (3, 4):
        return None
    scales = (255, 255, 255, 1) if value.startswith("rgb") else (360, 100, 100, 1)
    shares = (
        float(number) / (100 if percent else scale)
        for (number, percent), scale in zip(found, scales, strict=False)
    )
    first, second, third, alpha, *_ = (*(min(share, 1) for share in shares), 1.0)
    if value.startswith("hsl"):
        first, second, third = colorsys.hls_to_rgb(first, third, second)
    return first * 255, second * 255, third * 255, alpha


def over(top: Colour, below: Colour | None) -> Colour | None:
    """What shows of one colour laid on another. None is a colour that we don't know."""
    alpha = top[3]
    if alpha == 1 or below is None:
        return top if alpha == 1 else None
    red, green, blue = (top[n] * alpha + below[n] * (1 - alpha) for n in range(3))
    return red, green, blue, 1


@lru_cache(maxsize=1024)
def readable(text: Colour | None, background: Colour | None) -> bool:
    if text is None or background is None:
        return text is None or text[3] > 0.05
    return max(abs(text[n] - background[n]) for n in range(3)) * text[3] > _LEAST_DIFFERENCE

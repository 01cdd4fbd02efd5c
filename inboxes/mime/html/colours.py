"""Parses the colours of HTML mail, and decides whether text in one colour can be read on another."""

import colorsys
import re
from functools import lru_cache

# Red, green and blue from 0 to 255, and opacity from 0 to 1.
Colour = tuple[float, float, float, float]
WHITE: Colour = (255, 255, 255, 1)
# Readable text differs from its background by more than this in at least one channel. #eee on white falls
# short of it, and the lightest grey that is used for small print is well above it.
_MIN_CONTRAST = 20

# The basic colour names, and those that are nearly white. Text in any other named colour counts as
# readable.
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
    """Parse a lower-case colour name, hex code, rgb() or hsl(). Return None for anything else."""
    value = _NAMES.get(value, value).removeprefix("#")  # Old HTML leaves out the "#".
    if re.fullmatch(r"[0-9a-f]{3,4}", value):  # The short form: "f00" means "ff0000".
        value = "".join(digit * 2 for digit in value)
    if re.fullmatch(r"(?:[0-9a-f]{2}){3,4}", value):  # A fourth pair of digits is the opacity.
        red, green, blue, opacity = bytes.fromhex(f"{value}ff"[:8])
        return red, green, blue, opacity / 255
    if not value.startswith(("rgb", "hsl")):
        return None
    arguments = re.findall(r"(\d{0,9}\.?\d{1,9})(%?)", value)  # Numbers, each perhaps a percentage.
    if len(arguments) not in (3, 4):
        return None
    scales = (255, 255, 255, 1) if value.startswith("rgb") else (360, 100, 100, 1)
    fractions = [
        min(float(number) / (100 if percent else scale), 1)
        for (number, percent), scale in zip(arguments, scales, strict=False)
    ]
    alpha = fractions[3] if len(fractions) == 4 else 1.0
    if value.startswith("hsl"):
        hue, saturation, lightness = fractions[:3]
        fractions = list(colorsys.hls_to_rgb(hue, lightness, saturation))
    return fractions[0] * 255, fractions[1] * 255, fractions[2] * 255, alpha


def blend(above: Colour, below: Colour | None) -> Colour | None:
    """Return the colour seen when one is laid over another. None stands for an unknown colour."""
    alpha = above[3]
    if alpha == 1:
        return above
    if below is None:
        return None
    red, green, blue = (above[channel] * alpha + below[channel] * (1 - alpha) for channel in range(3))
    return red, green, blue, 1


@lru_cache(maxsize=1024)
def readable(text: Colour | None, background: Colour | None) -> bool:
    """Return whether text stands out from its background. An unknown colour (None) is assumed to."""
    if text is None:
        return True
    opacity = text[3]
    if background is None:
        return opacity > 0.05
    difference = max(abs(text[channel] - background[channel]) for channel in range(3))
    return difference * opacity > _MIN_CONTRAST

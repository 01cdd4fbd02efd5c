"""Decides whether a person would see an element of an HTML mail.

Hidden text is a common way to give a model instructions that the mail's human reader never sees (prompt
injection), so it is left out of the mail's text.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from inboxes.mime.html import colours, css

# Sizes and offsets are in pixels.
_DEFAULT_FONT_SIZE = 16.0
_MIN_FONT_SIZE = 2.5
_OFF_SCREEN = -999
_PIXELS_PER_UNIT = {
    "": 1,
    "px": 1,
    "pt": 4 / 3,
    "pc": 16,
    "in": 96,
    "cm": 38,
    "mm": 3.8,
    "rem": 16,
    "vw": 10,
    "vh": 8,
}
# A number and its unit, such as "-1.5em".
_LENGTH = re.compile(r"([+-]?\d{0,9}\.?\d{1,9})([a-z%]*)")
# Values of clip, clip-path and transform that shrink an element to nothing.
_NO_AREA = re.compile(
    r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)|circle\(0(?:px|%)?\)|scale[xy]?\(0[,)]"
)
_STYLE_ATTRIBUTES = frozenset({"style", "color", "bgcolor", "background", "hidden", "text", "size"})


class Appearance(NamedTuple):
    """The computed style of an element, which its children inherit."""

    # Whether text directly in this element can be read. It follows from the fields below.
    visible: bool = True
    # Hidden with all its descendants, as by `display: none`. Children can override every field but this
    # one.
    removed: bool = False
    # Set by `visibility: hidden`.
    invisible: bool = False
    font_size: float = _DEFAULT_FONT_SIZE
    # None means that the colour is unknown, or left to the mail client.
    colour: colours.Colour | None = None
    background: colours.Colour | None = colours.WHITE
    matches: css.Matches = css.Matches()


REMOVED = Appearance(visible=False, removed=True)


class Styles:
    """Computes the appearance of the elements of one HTML document."""

    def __init__(self, html: str) -> None:
        self._sheets = css.StyleSheets(html)
        # Mail repeats a few styles many times, so results are cached by parent, tag and attributes.
        self._cache: dict[tuple[object, ...], Appearance] = {}

    def appearance(self, parent: Appearance, tag: str, attributes: Mapping[str, str]) -> Appearance:
        """Return an element's appearance, given its parent's. Raises css.TooCostly."""
        may_be_styled = self._sheets or tag == "a" or (attributes and _STYLE_ATTRIBUTES & attributes.keys())
        if parent.removed or not may_be_styled:
            return parent
        key = (parent, tag, *attributes.items())
        appearance = self._cache.get(key)
        if appearance is None:
            appearance = self._cache[key] = self._compute(parent, tag, attributes)
        return appearance

    def _compute(self, parent: Appearance, tag: str, attributes: Mapping[str, str]) -> Appearance:
        # The cascade, weakest first: HTML attributes, style sheets, the style attribute, then !important.
        matches = parent.matches
        rules: list[css.Declarations] = []
        if self._sheets:
            matches, rules = self._sheets.match(parent.matches, tag, attributes)
        if "style" in attributes:
            rules.append(css.declarations(attributes["style"]))
        style = _from_attributes(tag, attributes)
        for rule in rules:
            style |= rule.normal
        for rule in rules:
            style |= rule.important
        if not style:
            return parent if matches == parent.matches else parent._replace(matches=matches)
        if _is_removed(style):
            return REMOVED

        visibility = style.get("visibility", "inherit")
        invisible = parent.invisible if visibility == "inherit" else visibility in ("hidden", "collapse")
        font_size = _font_size(style.get("font-size", "inherit"), parent.font_size)
        colour = _text_colour(style.get("color", "inherit"), parent.colour)
        background = _background(style, parent.background)
        visible = not invisible and font_size >= _MIN_FONT_SIZE and colours.readable(colour, background)
        return Appearance(visible, False, invisible, font_size, colour, background, matches)


def _from_attributes(tag: str, attributes: Mapping[str, str]) -> dict[str, str]:
    """Translate old HTML attributes, such as bgcolor, into CSS properties."""
    # A link has the mail client's link colour, and does not inherit its parent's.
    style = {"color": "initial"} if tag == "a" and "href" in attributes else {}
    for name in _STYLE_ATTRIBUTES & attributes.keys():
        value = attributes[name][:200].strip().lower()
        if name == "hidden":
            style["display"] = "none"
        elif value and (tag, name) in (("font", "color"), ("body", "text")):
            style["color"] = value
        elif value and name in ("bgcolor", "background"):
            style["background" if name == "bgcolor" else "background-image"] = value
        elif (tag, name) == ("font", "size"):
            # Every size of <font> is readable, so it undoes an inherited tiny one.
            style["font-size"] = "medium"
    return style


def _pixels(value: str, em: float = _DEFAULT_FONT_SIZE) -> float | None:
    """Convert a CSS length to pixels, or return None. Percentages and unknown units are relative to `em`."""
    length = _LENGTH.fullmatch(value)
    if not length:
        return None
    number, unit = float(length[1]), length[2]
    if unit == "%":
        return number * (em / 100)
    return number * _PIXELS_PER_UNIT.get(unit, em)


def _font_size(value: str, inherited: float) -> float:
    if value in ("inherit", "unset", "smaller", "larger"):
        return inherited
    font_size = _pixels(value, inherited)
    if font_size is None:  # A keyword, such as "small".
        return _DEFAULT_FONT_SIZE
    if font_size < 0:  # Browsers ignore a negative size.
        return inherited
    return min(font_size, 1000)


def _text_colour(value: str, inherited: colours.Colour | None) -> colours.Colour | None:
    if value in ("inherit", "currentcolor", "unset"):
        return inherited
    return colours.parse(value)


def _any_at_most(style: Mapping[str, str], limit: float, *names: str) -> bool:
    """Return whether any of these properties is a length of at most `limit` pixels."""
    for name in names:
        if name in style:
            # A percentage is taken to be of a box that is 1,000 pixels wide.
            length = _pixels(style[name], 1000 if "%" in style[name] else _DEFAULT_FONT_SIZE)
            if length is not None and length <= limit:
                return True
    return False


def _is_removed(style: Mapping[str, str]) -> bool:
    """Return whether the style hides an element and all its descendants.

    It may be undisplayed, transparent, clipped to nothing, or moved off the screen.
    """

    if style.get("display") == "none":
        return True
    if "opacity" in style and (opacity := _pixels(style["opacity"], 1)) is not None and opacity <= 0.05:
        return True
    for name, value in style.items():
        if name.startswith("overflow") and value.startswith(("hidden", "clip", "auto", "scroll")):
            # Setting overflow on one axis clips the other axis too.
            if _any_at_most(style, 1, "height", "max-height", "width", "max-width"):
                return True
        elif name in ("clip", "clip-path", "transform") and _NO_AREA.match(value):
            return True
        elif value[0] == "-" and _any_at_most(style, _OFF_SCREEN, name):
            positioned = style.get("position") in ("absolute", "fixed", "relative")
            if name.startswith(("text-indent", "margin")) or (
                positioned and name in ("left", "top", "right")
            ):
                return True
    return False


def _background(style: Mapping[str, str], below: colours.Colour | None) -> colours.Colour | None:
    """Return the colour behind an element's text, or None if it is unknown, as with an image."""
    if style.get("background-image", "none") != "none":
        return None
    if "background" not in style:
        return below
    # Remove the keywords of the `background` shorthand, which leaves its colour.
    value = re.sub(
        r"\b(?:none|inherit|initial|unset|(?:no-)?repeat|scroll)\b", "", style["background"]
    ).strip()
    if not value:
        return below
    colour = colours.parse(value)
    return colours.blend(colour, below) if colour else None

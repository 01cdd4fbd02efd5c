"""Whether a person would see an element of HTML mail. Hidden text is a way to instruct a model."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from inboxes.mime.html import colours, css

_USUAL_SIZE = 16.0
_SMALLEST_SIZE = 2.5
_FAR_AWAY = -999
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 10, "vh": 8}
_LENGTH = re.compile(r"([+-]?\d{0,9}\.?\d{1,9})([a-z%]*)")
_NO_AREA = re.compile(
    r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)|circle\(0(?:px|%)?\)|scale[xy]?\(0[,)]"
)
_STYLING = frozenset({"style", "color", "bgcolor", "background", "hidden", "text", "size"})


class Look(NamedTuple):
    """What an element passes on to its children. They can undo all but `gone`."""

    seen: bool = True
    gone: bool = False
    invisible: bool = False
    size: float = _USUAL_SIZE
    # None is not known, or left to the mail client.
    colour: colours.Colour | None = None
    background: colours.Colour | None = colours.WHITE
    matches: css.Matches = css.Matches()


GONE = Look(seen=False, gone=True)


class Styles:
    def __init__(self, html: str) -> None:
        self._sheets = css.Sheets(html)
        # Mail repeats a few styles many times.
        self._known: dict[tuple[object, ...], Look] = {}

    def look(self, parent: Look, tag: str, attributes: Mapping[str, str]) -> Look:
        """Raises css.TooCostly."""
        if parent.gone or not (self._sheets or tag == "a" or (attributes and _STYLING & attributes.keys())):
            return parent
        key = (parent, tag, *attributes.items())
        if (known := self._known.get(key)) is None:
            known = self._known[key] = self._look(parent, tag, attributes)
        return known

    def _look(self, parent: Look, tag: str, attributes: Mapping[str, str]) -> Look:
        matches, rules = (
            self._sheets.match(parent.matches, tag, attributes) if self._sheets else (parent.matches, [])
        )
        if "style" in attributes:
            rules.append(css.declarations(attributes["style"]))
        style = _from_attributes(tag, attributes)
        for rule in rules:
            style |= rule.usual
        for rule in rules:
            style |= rule.important
        if not style:
            return parent if matches == parent.matches else parent._replace(matches=matches)
        if _gone(style):
            return GONE
        visibility, colour = style.get("visibility", "inherit"), style.get("color", "inherit")
        invisible = parent.invisible if visibility == "inherit" else visibility in ("hidden", "collapse")
        size = _size(style["font-size"], parent.size) if "font-size" in style else parent.size
        ink = parent.colour if colour in ("inherit", "currentcolor", "unset") else colours.parse(colour)
        paper = _background(style, parent.background)
        seen = not invisible and size >= _SMALLEST_SIZE and colours.readable(ink, paper)
        return Look(seen, False, invisible, size, ink, paper, matches)


def _from_attributes(tag: str, attributes: Mapping[str, str]) -> dict[str, str]:
    """The styles of old HTML, which any rule overrides."""
    style = {"color": "initial"} if tag == "a" and "href" in attributes else {}
    for name in _STYLING & attributes.keys():
        value = attributes[name][:200].strip().lower()
        if name == "hidden":
            style["display"] = "none"
        elif value and (tag, name) in (("font", "color"), ("body", "text")):
            style["color"] = value
        elif value and name in ("bgcolor", "background"):
            style["background" if name == "bgcolor" else "background-image"] = value
        elif (tag, name) == ("font", "size"):
            style["font-size"] = "medium"
    return style


def _pixels(value: str, em: float = _USUAL_SIZE) -> float | None:
    if not (found := _LENGTH.fullmatch(value)):
        return None
    return float(found[1]) * _PIXELS.get(found[2], em / 100 if found[2] == "%" else em)


def _size(value: str, inherited: float) -> float:
    if value in ("inherit", "unset", "smaller", "larger"):
        return inherited
    size = _pixels(value, inherited)
    return _USUAL_SIZE if size is None else inherited if size < 0 else min(size, 1000)


def _gone(style: Mapping[str, str]) -> bool:
    def at_most(limit: float, *names: str) -> bool:
        lengths = (
            _pixels(style[name], 1000 if "%" in style[name] else 16) for name in names if name in style
        )
        return any(length is not None and length <= limit for length in lengths)

    if style.get("display") == "none":
        return True
    if "opacity" in style and (opacity := _pixels(style["opacity"], 1)) is not None and opacity <= 0.05:
        return True
    for name, value in style.items():
        if name.startswith("overflow") and value.startswith(("hidden", "clip", "auto", "scroll")):
            # Clipping one way clips the other too.
            if at_most(1, "height", "max-height", "width", "max-width"):
                return True
        elif name in ("clip", "clip-path", "transform") and _NO_AREA.match(value):
            return True
        elif value[0] == "-" and at_most(_FAR_AWAY, name):
            placed = style.get("position") in ("absolute", "fixed", "relative")
            if name.startswith(("text-indent", "margin")) or (placed and name in ("left", "top", "right")):
                return True
    return False


def _background(style: Mapping[str, str], below: colours.Colour | None) -> colours.Colour | None:
    if style.get("background-image", "none") != "none":
        return None
    if "background" not in style:
        return below
    value = re.sub(
        r"\b(?:none|inherit|initial|unset|(?:no-)?repeat|scroll)\b", "", style["background"]
    ).strip()
    if not value:
        return below
    colour = colours.parse(value)
    return colour and colours.over(colour, below)

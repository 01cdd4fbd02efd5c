"""Whether a person would see an element of HTML mail. Hidden text is a way to instruct a model."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_NAMED_COLOURS = {"white": "#ffffff", "black": "#000000"}
_SELECTOR = re.compile(r"[a-z0-9]*[.#][\w-]+")


class Look(NamedTuple):
    """What an element passes on to its children. They can undo all but `gone`."""

    gone: bool = False
    invisible: bool = False
    tiny: bool = False
    colour: str = "#000000"
    background: str = "#ffffff"

    @property
    def seen(self) -> bool:
        return not (
            self.gone or self.invisible or self.tiny or self.colour in (self.background, "transparent")
        )


class Styles:
    """A mail's style sheets, as far as their rules name one class or id and hold on every screen."""

    def __init__(self, html: str) -> None:
        self._rules: dict[str, dict[str, str]] = {}
        self._unread_background = False
        for piece in re.split(r"<style\b", html, maxsplit=50, flags=re.IGNORECASE)[1:]:
            self._read(piece[:200_000].lower().partition(">")[2].partition("</style")[0])

    @property
    def page(self) -> Look:
        return Look(background="unknown") if self._unread_background else Look()

    def _read(self, sheet: str) -> None:
        depth, selectors = 0, ""
        for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", _uncommented(sheet).replace("<!--", "")):
            if brace == "{":
                depth, selectors = depth + 1, text if depth == 0 else ""
            elif brace:
                depth, declared = max(depth - 1, 0), _declarations(text)
                for selector in map(str.strip, selectors.split(",")[:100]):
                    if _SELECTOR.fullmatch(selector):
                        self._rules.setdefault(selector, {}).update(declared)
                    elif selector and _background(declared) not in ("", "#ffffff"):
                        self._unread_background = True
                selectors = ""

    def look(self, parent: Look, tag: str, attributes: Mapping[str, str]) -> Look:
        if parent.gone or not attributes:
            return parent
        style = {"color": attributes.get("color", ""), "background-color": attributes.get("bgcolor", "")}
        if "background" in attributes:
            style["background-image"] = "url"
        names = [f".{name}" for name in attributes.get("class", "").lower().split()[:20]]
        for name in (*names, f"#{attributes.get('id', '').lower()}") if self._rules else ():
            style |= self._rules.get(name, {}) | self._rules.get(tag + name, {})
        style |= _declarations(_uncommented(attributes.get("style", "")[:5000].lower()))
        visibility, size = style.get("visibility"), style.get("font-size", "")
        return Look(
            gone="hidden" in attributes or _gone(style),
            invisible=parent.invisible if visibility is None else visibility in ("hidden", "collapse"),
            tiny=_tiny(size, parent.tiny),
            colour=_colour(style["color"]) or parent.colour,
            background=_background(style) or parent.background,
        )


def _uncommented(css: str) -> str:
    return re.sub(r"/\*.*?(?:\*/|\Z)", "", css, flags=re.DOTALL)


def _declarations(css: str) -> dict[str, str]:
    pairs = (declaration.partition(":") for declaration in css.split(";")[:100])
    return {name.strip(): value.partition("!")[0].strip() for name, _, value in pairs}


def _number(value: str, default: float) -> float:
    found = re.match(r"-?\d{0,9}\.?\d{1,9}", value)
    return float(found[0]) if found else default


def _tiny(size: str, inherited: bool) -> bool:
    if size.endswith(("px", "pt", "rem")) or size[:1].isalpha():
        return inherited if size == "inherit" else _number(size, 9) <= (0.1 if size.endswith("rem") else 1)
    return inherited or _number(size, 1) == 0


def _gone(style: Mapping[str, str]) -> bool:
    def least(*names: str) -> float:
        return min((_number(style[name], 9) for name in names if name in style), default=9)

    clipped = style.get("overflow") == "hidden" and least("height", "max-height", "width", "max-width") <= 1
    placed = style.get("position") in ("absolute", "fixed")
    off_screen = least("text-indent", "margin-left", *(("left", "top") if placed else ())) <= -999
    return style.get("display") == "none" or least("opacity") <= 0.01 or clipped or off_screen


def _colour(value: str) -> str:
    value = value.strip().lower()
    if channels := re.fullmatch(r"rgba?\( *(\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})[,/ ]*([\d.]*) *\)", value):
        opaque = "#" + "".join(f"{int(channel):02x}" for channel in channels.groups()[:3])
        return opaque if _number(channels[4], 1) else "transparent"
    if re.fullmatch(r"#[0-9a-f]{3}", value):
        return "#" + "".join(digit * 2 for digit in value[1:])
    return "" if value in ("inherit", "initial", "none") else _NAMED_COLOURS.get(value, value)


def _background(style: Mapping[str, str]) -> str:
    if style.get("background-image", "none") != "none":
        return "unknown"
    colour = _colour(style.get("background") or style.get("background-color", ""))
    return "" if colour == "transparent" else colour

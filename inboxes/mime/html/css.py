"""Reads a mail's style sheets, and finds the declarations that apply to an element on a desktop screen.

Only the properties that can hide text are read. Selectors may use tags, classes, ids, and the child and
descendant combinators.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_SCREEN_WIDTH = 1024
_MAX_CHARACTERS = 500_000
_MAX_COMPARISONS = 1_000_000
# A <style> element, with groups for its attributes and its content. HTML comments are matched too, so that
# a sheet inside one, such as those for Outlook only, is skipped.
_STYLE_ELEMENT = re.compile(
    r"<!--(?:-?>|.*?(?:-->|\Z))|<style\b([^>]*+)>?(.*?)(?:</style|\Z)", re.DOTALL | re.IGNORECASE
)
# "name: value !important", for the properties that can hide text.
_DECLARATION = re.compile(
    r"(?:^|;)\s*+(display|visibility|opacity|color|background(?:-color|-image)?|font(?:-size)?|position|left|top"
    r"|right|overflow(?:-[xy])?|(?:max-)?(?:height|width)|text-indent|margin-(?:left|top)|clip(?:-path)?"
    r"|transform)\s*:([^;!]*)(!\s*important)?"
)
# The valid values of `display`. Browsers ignore any other, so it must not override an earlier "none".
_DISPLAY = re.compile(
    r"none|block|inline|table|flex|grid|list-item|contents|flow|inherit|initial|unset|revert"
)
# A compound selector: an optional tag, then classes and ids, as in "td.note#first".
_COMPOUND = re.compile(r"(?:\*|[a-z][a-z0-9]*+)?(?>[.#][\w-]++)*+")
# Selectors that apply only during interaction (:hover), or to something other than the element (::before).
_STATE_OR_PSEUDO_ELEMENT = re.compile(
    r":(?:hover|active|focus|visited|checked|target|:|before|after|first-l)"
)
# The size within the `font` shorthand. It is not a weight such as 400, nor the line height after a "/".
_FONT_SIZE = re.compile(r"(?<![\w./-])(?:[\d.]+[a-z%]+|0(?![\d.])|(?:x+-)?(?:small|large)|medium)")
# What would confuse the splitting of a sheet at braces and semicolons: HTML comment marks, the content of
# url(), and strings that contain a brace.
_MISLEADING_SYNTAX = re.compile(r"""<!--|-->|url\([^)]{0,2000}+\)|"[^"\n{}]{0,200}+[{}][^"\n]{0,3}+\"""")


class TooCostly(Exception):
    """Matching the selectors against this mail's elements would take too long."""


class Declarations(NamedTuple):
    """The property values of one rule or style attribute, without and with `!important`."""

    normal: dict[str, str]
    important: dict[str, str]


class Matches(NamedTuple):
    """The numbers of the selector steps that an element matches, and of those that it or an ancestor does."""

    own: frozenset[int] = frozenset()
    inherited: frozenset[int] = frozenset()


class _Step(NamedTuple):
    """One compound selector within a selector, such as `td.note` in `table > td.note a`."""

    # The tag, classes and id that an element must have: {"td", ".note"}.
    names: frozenset[str]
    # The number of the step to its left, if there is one.
    previous: int | None
    # True if the parent must match the previous step (">"). Otherwise any ancestor may.
    is_child: bool


def declarations(css: str) -> Declarations:
    """Parse the body of a rule, or a style attribute."""
    found = Declarations({}, {})
    for name, value, important in _DECLARATION.findall(_normalise(css.lower())):
        value = value.strip()[:200]
        if not value or (name == "display" and not _DISPLAY.match(value)):
            continue
        # A shorthand and the property that it sets override each other, so they are stored under one name.
        if name == "font":
            size = _FONT_SIZE.search(value)
            name = "font-size"
            value = size[0] if size else "inherit"
        elif name == "background-color":
            name = "background"
        if important:
            found.important[name] = value
        else:
            found.normal[name] = value
    return found


def _normalise(css: str) -> str:
    """Remove comments and decode hex-escaped letters, either of which could disguise a declaration."""
    if "/*" in css:
        css = re.sub(r"/\*.*?(?:\*/|\Z)", "", css, flags=re.DOTALL)
    if "\\" in css:
        css = re.sub(r"\\0{0,4}([4-7][0-9a-f]) ?", lambda code: chr(int(code[1], 16)).lower(), css)
    return css


def _media_applies(queries: str) -> bool:
    """Return whether any of these comma-separated media queries matches a desktop screen in light mode."""
    for query in queries[:500].replace("not print", "screen").split(","):
        # Close up "max-width : 600px", then split at spaces and parentheses.
        conditions = re.split(r"[\s()]+", re.sub(r"\s*+:\s*", ":", query))
        if all(_condition_applies(condition) for condition in conditions):
            return True
    return False


def _condition_applies(condition: str) -> bool:
    # A width, such as "max-width:600px" or "min-device-width:37.5em".
    if width := re.fullmatch(r"(min|max)(?:-device)?-width:([\d]{1,6})[\d.]*(r?em|px)?", condition):
        pixels = int(width[2]) * (16 if width[3] in ("em", "rem") else 1)
        return pixels <= _SCREEN_WIDTH if width[1] == "min" else pixels >= _SCREEN_WIDTH
    return condition in ("", "all", "screen", "only", "and", "prefers-color-scheme:light")


class _Block(NamedTuple):
    """An open pair of braces in a style sheet."""

    # True for the sheet itself, and for an at-rule such as @media whose condition is met.
    holds_active_rules: bool = False
    # Set if the block is the body of a rule that applies.
    selectors: str = ""


def _rules(sheet: str) -> Iterator[tuple[str, str]]:
    """Yield the selectors and the body of each rule that applies on a desktop screen."""
    open_blocks = [_Block(holds_active_rules=True)]
    sheet = _MISLEADING_SYNTAX.sub(_harmless_replacement, sheet)
    # Each match is some text and the brace after it. The end of the sheet closes a rule too.
    for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", sheet):
        if brace == "{":
            prelude = text.rpartition(";")[2].strip()  # Skip any @import or @charset before it.
            open_blocks.append(_open_block(prelude, open_blocks[-1]))
        elif len(open_blocks) > 1:
            block = open_blocks.pop()
            if block.selectors:
                yield block.selectors, text


def _open_block(prelude: str, parent: _Block) -> _Block:
    """Classify a block by its prelude, the text before its opening brace."""
    if not parent.holds_active_rules:
        return _Block()
    if prelude.startswith("@media"):
        return _Block(holds_active_rules=_media_applies(prelude.removeprefix("@media")))
    if prelude.startswith("@"):
        return _Block(holds_active_rules=prelude.startswith(("@supports (", "@layer")))
    return _Block(selectors=prelude)


def _harmless_replacement(found: re.Match[str]) -> str:
    return "url()" if found[0].startswith("url") else " "


class StyleSheets:
    """All the style sheets of a mail, indexed for matching. It is false if it has no rule that matters.

    Selectors are broken into numbered steps. Each element passes the steps that it matched on to its
    children, so matching never has to walk back up the document.
    """

    def __init__(self, html: str) -> None:
        self._steps: dict[_Step, int] = {}
        # Each step with its number, under one of the names that it requires.
        self._by_name: dict[str, list[tuple[_Step, int]]] = {}
        # Each rule, under the number of its selector's last step. The tuple orders rules as the cascade
        # does: by specificity, and then by position in the sheets.
        self._rules: dict[int, list[tuple[tuple[int, ...], Declarations]]] = {}
        self._rule_count = 0
        self._comparisons = 0
        if not re.search("(?i)<style", html):
            return
        remaining = _MAX_CHARACTERS
        for element in _STYLE_ELEMENT.finditer(html):
            attributes, sheet = element.groups("")
            media = re.search(r"""media=["']?([^"']*)""", attributes[:500].lower())
            if sheet and remaining > 0 and (not media or _media_applies(media[1])):
                self._read(_normalise(sheet[:remaining].lower()))
                remaining -= len(sheet)

    def __bool__(self) -> bool:
        return bool(self._rules)

    def _read(self, sheet: str) -> None:
        for selectors, body in _rules(sheet):
            properties = declarations(body)
            if properties.normal or properties.important:
                for selector in selectors.split(","):
                    if selector.strip() and not _STATE_OR_PSEUDO_ELEMENT.search(selector):
                        self._add(selector[:500], properties)

    def _add(self, selector: str, properties: Declarations) -> None:
        """Index one selector of a rule."""
        # Write [class=x] as ".x", and [id=x] as "#x".
        selector = re.sub(
            r"""\[(class|id)~?=["']?([\w-]+)["']?\]""",
            lambda found: ("." if found[1] == "class" else "#") + found[2],
            selector.replace(":link", "").replace(":root", "html"),
        )
        words = selector.replace(">", " > ").split()
        if not all(word == ">" or _COMPOUND.fullmatch(word) for word in words):
            # We cannot tell where this selector applies, so it must hide nothing. But if it sets a
            # background, white text may be readable there, so mark that background as unknown.
            if any(name.startswith("background") for name in properties.normal | properties.important):
                last = _COMPOUND.match(words[-1])
                target = last[0] if last and last[0] else "*"
                self._add(target, Declarations({"background-image": "unknown"}, {}))
            return
        number = None
        is_child = False
        for word in words:
            if word != ">":
                names = re.findall(r"[.#]?[\w-]+", word) or ["*"]
                step = _Step(frozenset(names), number, is_child)
                if step not in self._steps:
                    self._steps[step] = len(self._steps)
                    self._by_name.setdefault(names[-1], []).append((step, self._steps[step]))
                number = self._steps[step]
            is_child = word == ">"
        if number is not None:
            self._rule_count += 1
            specificity = (selector.count("#"), selector.count("."), sum(word[0].isalpha() for word in words))
            self._rules.setdefault(number, []).append(((*specificity, self._rule_count), properties))

    def match(
        self, parent: Matches, tag: str, attributes: Mapping[str, str]
    ) -> tuple[Matches, list[Declarations]]:
        """Return the steps that an element matches, and the declarations that apply to it, weakest first.

        Raises TooCostly once the mail's elements together have needed too many comparisons.
        """
        names = {"*", tag}
        if "class" in attributes:
            names.update(f".{name}" for name in attributes["class"].lower().split())
        if "id" in attributes:
            names.add(f"#{attributes['id'].lower()}")
        candidates = [candidate for name in names for candidate in self._by_name.get(name, ())]
        own = frozenset(
            number
            for (required, previous, is_child), number in candidates
            if required <= names
            and (previous is None or previous in (parent.own if is_child else parent.inherited))
        )
        rules = [rule for number in own for rule in self._rules.get(number, ())]
        inherited = parent.inherited if own <= parent.inherited else parent.inherited | own
        # The weights are a rough estimate of what each kind of work costs.
        self._comparisons += len(candidates) + 3 * len(rules) + len(inherited) // 16
        if self._comparisons > _MAX_COMPARISONS:
            raise TooCostly
        return Matches(own, inherited), [properties for _, properties in sorted(rules)]

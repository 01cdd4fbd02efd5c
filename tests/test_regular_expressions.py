"""Python before 3.11.5 gives wrong matches for a possessive repeat of a group, unless the group is atomic.

On a newer Python no other test would notice such a pattern.
"""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ["activity", "clients/python", "config", "email_tools", "inboxes", "integrations"]
TOKEN = re.compile(
    r"""\\. | \[\^?\]?(?:\\.|[^\]\\])*\]
    | (?P<opening>\((?:\?>)?)
    | (?P<closing>\)) (?P<possessive>(?:[*+?]|\{[^{}]*\})\+)?""",
    re.VERBOSE | re.DOTALL,
)


def repeats_a_plain_group(pattern):
    openings = []
    for token in TOKEN.finditer(pattern):
        if token["opening"]:
            openings.append(token["opening"])
        elif token["closing"]:
            opening = openings.pop() if openings else None
            if token["possessive"] and opening != "(?>":
                return True
    return False


def strings(node):
    """Yield each string in the code. In an f-string, an `x` stands for each value."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield node.value.decode("latin-1") if isinstance(node.value, bytes) else str(node.value)
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings(child)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("(?:ab?c)*+", True), ("(a[)]){1,9}+", True), ("(?>(?:ab)?c)*+", False), (r"(?:a)*\)++[)]*+", False)],
)
def test_a_plain_group_is_recognised(pattern, expected):
    assert repeats_a_plain_group(pattern) == expected


def test_each_group_with_a_possessive_repeat_is_atomic():
    found = []
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        source = path.read_text()
        if re.search(r"[*+?}]\+", source):
            module = ast.parse(source)
            has_docstring = ast.get_docstring(module) is not None
            for statement in module.body[1:] if has_docstring else module.body:
                found += [(path.name, text) for text in strings(statement) if repeats_a_plain_group(text)]
    assert found == []

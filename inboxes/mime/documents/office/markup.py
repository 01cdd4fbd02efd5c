"""What the three Office formats have in common: XML helpers, and how tables and links are written."""

from collections.abc import Iterable, Sequence
from typing import Any

from lxml import etree

# An lxml element. lxml ships no type annotations.
Element = Any

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"


def parse(xml: bytes) -> Element:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))


def local_name(element: Element) -> str:
    """Return the tag without its namespace. A comment or an entity has none."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def is_true(value: str | None) -> bool:
    return value in ("1", "true", "on")


def table_row(cells: Sequence[str]) -> str:
    """Write a row on one line, with a bar on both sides of each cell so that empty cells keep their place."""
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def with_link(label: str, url: str | None) -> str:
    """Add the URL to a link's label, unless the label shows it already or there is nothing to see."""
    if not url or not label.strip() or url.removeprefix("mailto:").rstrip("/") in label:
        return label
    return f"{label} ({url})"


def lines(texts: Iterable[str]) -> str:
    """Join the texts that are not blank."""
    return "\n".join(text for text in texts if text.strip())


def smartart_text(xml: bytes) -> str:
    """Return the labels of a SmartArt diagram, given its data part."""
    paragraphs = parse(xml).iter(f"{DRAWING}p")
    return lines("".join(paragraph.itertext(f"{DRAWING}t", with_tail=False)) for paragraph in paragraphs)

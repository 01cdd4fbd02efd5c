"""Reads what openpyxl's streaming mode leaves out of a worksheet: hidden rows and columns, and links.

Its other mode has these, but loads every cell at once, so a large workbook would not fit the limits.
"""

import posixpath
from dataclasses import dataclass, field
from zipfile import ZipFile

from lxml import etree

from inboxes.mime.documents.office import markup
from inboxes.mime.documents.office.markup import RELATIONSHIP, Element

_MAX_COLUMNS = 16_384  # Excel's own limit.
# These can colour a cell whose own style has no fill.
_BACKGROUNDS = ("tablePart", "conditionalFormatting", "picture")


@dataclass
class Layout:
    # Rows and columns count from 1.
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    # The next two are by cell, such as "B7".
    links: dict[str, str] = field(default_factory=dict)
    formulas_without_value: dict[str, str] = field(default_factory=dict)
    may_have_background: bool = False


def sheet_paths(archive: ZipFile) -> dict[str, str]:
    """Return each sheet's path in the archive, by the sheet's name."""
    targets = _targets(archive, "xl/workbook.xml")
    return {
        # A target is relative to the workbook's folder, unless it starts with a slash.
        sheet.get("name"): posixpath.normpath(posixpath.join("/xl", targets[sheet.get(f"{RELATIONSHIP}id")]))[
            1:
        ]
        for sheet in markup.parse(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        if sheet.get(f"{RELATIONSHIP}id") in targets
    }


def _targets(archive: ZipFile, path: str) -> dict[str, str]:
    """Return the paths and URLs that a file in the archive refers to, by their id."""
    folder, name = posixpath.split(path)
    try:
        relationships = markup.parse(archive.read(f"{folder}/_rels/{name}.rels"))
    except KeyError:
        return {}
    return {found.get("Id"): found.get("Target") for found in relationships}


def read_layout(archive: ZipFile, path: str) -> Layout:
    layout, targets, row_number = Layout(), _targets(archive, path), 0
    tags = [f"{{*}}{name}" for name in ("row", "col", "hyperlink", *_BACKGROUNDS)]
    with archive.open(path) as xml:
        for _, element in etree.iterparse(xml, tag=tags, resolve_entities=False):
            name = markup.local_name(element)
            if name == "row":
                row_number = int(float(element.get("r", row_number + 1)))
                if _is_hidden(element, "ht"):
                    layout.hidden_rows.add(row_number)
                _read_formulas(element, layout)
                element.clear()
            elif name == "col" and element.get("min") and _is_hidden(element, "width"):
                last = min(int(element.get("max")), _MAX_COLUMNS)
                layout.hidden_columns.update(range(int(element.get("min")), last + 1))
            elif name == "hyperlink" and element.get(f"{RELATIONSHIP}id") in targets:
                layout.links[element.get("ref").partition(":")[0]] = targets[element.get(f"{RELATIONSHIP}id")]
            elif name in _BACKGROUNDS:
                layout.may_have_background = True
    return layout


def _is_hidden(row_or_column: Element, size_attribute: str) -> bool:
    return markup.is_true(row_or_column.get("hidden")) or float(row_or_column.get(size_attribute, 1)) == 0


def _read_formulas(row: Element, layout: Layout) -> None:
    """Note the formulas that were never calculated, as in a workbook that a script has written."""
    for formula in row.iter("{*}f"):
        cell = formula.getparent()
        # The type "str" with no value means that the result is an empty text.
        if formula.text and not cell.findtext("{*}v") and cell.get("t") != "str":
            layout.formulas_without_value[cell.get("r")] = f"={formula.text}"

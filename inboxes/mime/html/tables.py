"""Collects the cells of an HTML table, and decides whether it holds data or only lays out a page."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

# A cell with one of these holds a piece of a page, and not a value.
_PAGE_ELEMENTS = {"h1", "h2", "blockquote", "pre"}
# Shops put a product's picture and name in a small table within a cell. Deeper nesting is layout.
_MAX_NESTING = 2
_MAX_COLUMNS = 100
_MAX_CELL_LENGTH = 2000
_MAX_UNMARKED_CELL_LENGTH = 400
_MAX_VALUE_LENGTH = 40
# A quantity or an amount, such as "3", "$1,200.00" or "12,50 EUR".
_AMOUNT = re.compile(r"\W{0,3}(?:[A-Z]{1,3}\W{0,2})?\d[\d.,' ]{0,15}(?:\W{0,2}|[^\W\d]{1,3}\.?)")

_TICKS_AND_CROSSES = re.compile("[✓✔✗✘✕✖\u00d7☑☒✅❌]")


@dataclass
class _Cell:
    is_header: bool = False
    colspan: int = 1
    rowspan: int = 1
    pieces: list[str] = field(default_factory=list)
    # The pieces without the URLs of links.
    visible_pieces: list[str] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        return " ".join("".join(self.pieces).split())

    @cached_property
    def visible_text(self) -> str:
        return "".join(self.visible_pieces).strip()

    @property
    def has_words(self) -> bool:
        """False for a spacer or a bullet."""
        return bool(re.search(r"\w", self.text))

    @property
    def is_value(self) -> bool:
        """Whether this is one short line without a link."""
        text = self.visible_text
        is_short = 0 < len(text) <= _MAX_VALUE_LENGTH and "\n" not in text
        return is_short and len(self.pieces) == len(self.visible_pieces)


class Table:
    """A <table> that is being read. It is told about each visible element and text inside it."""

    def __init__(self, attributes: Mapping[str, str], first_line: int) -> None:
        # Where the table begins in the lines of the document's text.
        self.first_line = first_line
        role = attributes.get("role", "").lower()
        self._marked_as_layout = role in ("presentation", "none")
        self._marked_as_data = (
            role in ("table", "grid")
            or _number(attributes.get("border", "")) > 0
            or "MsoTableGrid" in attributes.get("class", "")
        )
        self._rows: list[list[_Cell]] = []
        # Text outside the cells, such as a caption. Browsers show it above the table.
        self._caption = _Cell()
        self._cell = self._caption
        self._nesting = 0
        self._holds_a_page = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            colspan = min(_number(attributes.get("colspan", "")), _MAX_COLUMNS) or 1
            self._cell = _Cell(tag == "th", colspan, _number(attributes.get("rowspan", "")) or 1)
            if not self._rows:
                self._rows.append([])
            self._rows[-1].append(self._cell)
        elif tag in _PAGE_ELEMENTS and self._cell is not self._caption and not self._cell.is_header:
            self._holds_a_page = True

    def end(self, tag: str) -> None:
        if tag in ("td", "th"):
            self._cell = self._caption

    def add_text(self, text: str) -> None:
        self._cell.pieces.append(text)
        self._cell.visible_pieces.append(text.replace("\n", " "))

    def add_line_break(self) -> None:
        self._cell.pieces.append(" ")
        self._cell.visible_pieces.append("\n")

    def add_link(self, target: str) -> None:
        self._cell.pieces.append(f" ({target})")

    def add_table(self, inner: "Table", *, holds_data: bool) -> None:
        """Add the text of a table that stood in the current cell."""
        self._nesting = max(self._nesting, inner._nesting + 1)
        if holds_data or inner._holds_a_page or self._nesting > _MAX_NESTING:
            self._holds_a_page = True
        if self._holds_a_page:
            return
        for row in [[inner._caption], *inner._rows]:
            for cell in row:
                self._cell.pieces += [" ", *cell.pieces]
                self._cell.visible_pieces += [" ", *cell.visible_pieces]
            self.add_line_break()

    def grid(self) -> list[list[str]]:
        """Return the texts of the cells by row and column, or an empty list if the table is for layout."""
        if not self._holds_data():
            return []
        # Spans let a few cells ask for a huge grid.
        room = 10 * sum(len(row) for row in self._rows) + _MAX_COLUMNS
        rows: list[dict[int, str]] = []
        spanned_until: dict[int, int] = {}  # For each column, the first row that no cell above reaches into.
        for index, cells in enumerate(self._rows):
            texts, column = {}, 0
            for cell in cells:
                while spanned_until.get(column, 0) > index:
                    column += 1
                if cell.text:
                    texts[column] = cell.text
                spanned_until.update(
                    dict.fromkeys(range(column, column + cell.colspan), index + cell.rowspan)
                )
                column += cell.colspan
                if column > _MAX_COLUMNS:
                    return []
            if texts:
                rows.append(texts)
        # Rows and columns with no text at all are spacers, or hold only pictures.
        columns = sorted({column for row in rows for column in row})
        if len(rows) * len(columns) > room:
            return []
        return [[row.get(column, "") for column in columns] for row in rows]

    def lines(self, grid: list[list[str]]) -> list[str]:
        """Write the grid as in Markdown, without padding, which would only cost a model tokens."""
        lines = [self._caption.text] if self._caption.text else []
        # A form, or the headers of a forwarded mail, reads best as "Label: value".
        if all(len(row) == 2 and row[0].endswith((":", "：")) for row in grid):
            return lines + [" ".join(row).rstrip() for row in grid]
        for row in grid:
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |")
        return lines

    def _holds_data(self) -> bool:
        if self._holds_a_page or len(self._rows) < 2 or all(len(row) < 2 for row in self._rows):
            return False
        rows = [_cells_with_content(row) for row in self._rows]
        rows = [row for row in rows if row]
        full_rows = [row for row in rows if len(row) > 1]
        if len(rows) < 2 or not full_rows:
            return False
        longest = max(len(cell.visible_text) for row in rows for cell in row)
        has_header_row = all(cell.is_header for cell in full_rows[0]) and not all(
            cell.is_header for row in rows for cell in row
        )
        if has_header_row or (self._marked_as_data and not self._marked_as_layout and not self._nesting):
            return longest <= _MAX_CELL_LENGTH
        if longest > _MAX_UNMARKED_CELL_LENGTH:
            return False
        # Shops mark every table as layout, even an order. Its amounts give it away.
        with_amounts = [row for row in full_rows if any(_AMOUNT.fullmatch(cell.text) for cell in row[1:])]
        if len(with_amounts) >= 2:
            return True
        if self._marked_as_layout:
            return False
        with_values = [row for row in full_rows if any(cell.is_value for cell in row)]
        return len(with_values) >= 2 and len(with_values) * 2 >= len(rows)


def _cells_with_content(row: list[_Cell]) -> list[_Cell]:
    """Leave out spacers and bullets. A tick is a bullet before the row's words, and a value after them."""
    cells: list[_Cell] = []
    for cell in row:
        if cell.has_words or (cells and _TICKS_AND_CROSSES.match(cell.text)):
            cells.append(cell)
    return cells


def _number(value: str) -> int:
    found = re.match(r"\s*+([0-9]{1,4})", value) if value else None
    return int(found[1]) if found else 0

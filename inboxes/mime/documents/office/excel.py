"""Converts an Excel workbook to text: each sheet's name, followed by its rows.

Hidden sheets, rows and columns are left out, like all hidden text. A note says so, because a total may
include them.
"""

import io
import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.styles.numbers import is_datetime
from openpyxl.utils.escape import unescape

from inboxes.mime.documents.limits import join_within_limits
from inboxes.mime.documents.office import markup
from inboxes.mime.documents.office.excel_layout import Layout, read_layout, sheet_paths

# The parts of a number format that are shown as they are, or that set a colour or a locale.
_FORMAT_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
# A currency is written as [$EUR-407], or as a bare symbol. [$-407] is only a locale.
_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<!\[)([$€£¥₹])")


def to_text(content: bytes) -> str:
    return join_within_limits(_pieces(content))


def _pieces(content: bytes) -> Iterator[str]:
    # `data_only` gives each formula's stored result.
    workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    archive = ZipFile(io.BytesIO(content))
    paths = sheet_paths(archive)
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            yield "\n[A hidden sheet was left out.]"
            continue
        yield f"\n[Sheet: {sheet.title}]"
        layout = read_layout(archive, paths[sheet.title])
        if layout.hidden_rows or layout.hidden_columns:
            yield "[Hidden rows or columns were left out.]"
        yield from _rows(sheet, layout)


def _rows(sheet: Any, layout: Layout) -> Iterator[str]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows and columns off.
    width = 0
    for row_number, row in enumerate(sheet.iter_rows(), 1):
        if not row or row_number in layout.hidden_rows:
            continue
        cells = [
            _cell_text(cell, layout)
            for column_number, cell in enumerate(row, 1)
            if column_number not in layout.hidden_columns
        ]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            # Fill up to the width of the rows above, so that empty cells at the end are shown too.
            width = max(width, len(cells))
            yield markup.table_row(cells + [""] * (width - len(cells)))


def _cell_text(cell: Any, layout: Layout) -> str:
    if cell.number_format is None:  # openpyxl's placeholder for a cell that the file does not have.
        return ""
    if cell.number_format == ";;;" or (not layout.may_have_background and _is_white_on_white(cell)):
        return ""  # The two usual ways to hide a single cell.
    if cell.value is None:
        return layout.formulas_without_value.get(cell.coordinate, "")
    text = _value_text(cell.value, cell.number_format)
    return markup.with_link(text, layout.links.get(cell.coordinate)) if layout.links else text


def _is_white_on_white(cell: Any) -> bool:
    if not cell.has_style or (colour := cell.font.color) is None or colour.tint:
        return False
    # Theme colour 0 is the sheet's background.
    white = colour.value == 0 if colour.type == "theme" else str(colour.value).upper().endswith("FFFFFF")
    return bool(white and cell.fill.fill_type is None)


def _value_text(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        if value.time() == time() and is_datetime(number_format.lower()) == "date":
            return value.date().isoformat()
        return value.isoformat(" ", "seconds" if value.second else "minutes")
    if isinstance(value, time):
        return value.isoformat("seconds" if value.second else "minutes")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
        return f"{'-' if value < timedelta() else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, int | float):
        return _number_text(value, number_format)
    return str(unescape(str(value)))  # Excel writes a carriage return as _x000D_.


def _number_text(number: float, number_format: str) -> str:
    """Write a number unrounded, with those parts of its format that carry meaning."""
    pattern = _FORMAT_LITERALS.sub("", number_format)
    # Excel keeps 15 digits. Any more would show 0.1 + 0.2 as 0.30000000000000004.
    if "%" in pattern:
        return f"{number * 100:.15g}%"
    text = str(number) if isinstance(number, int) else f"{number:.15g}"
    if set(number_format) == {"0"}:  # Postcodes and article numbers keep their leading zeros.
        return text.zfill(len(number_format))
    currency = _CURRENCY.search(number_format)
    return f"{text} {currency[1] or currency[2]}" if currency else text

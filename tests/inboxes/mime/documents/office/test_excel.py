"""An Excel workbook reads as a person sees it."""

import io
from datetime import date, datetime, time, timedelta

import pytest
import xlsxwriter
from openpyxl import Workbook
from openpyxl.styles import Font, PatternFill

from inboxes.mime.documents import office
from tests.support.documents import saved, unzipped, zipped


def rows(workbook):
    return office.to_text(saved(workbook)).split("\n")[1:]


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (date(2026, 6, 30), "dd/mm/yyyy", "2026-06-30"),
        (46203, "DD.MM.YYYY", "2026-06-30"),
        (datetime.fromisoformat("2026-06-30 14:05"), "m/d/yy h:mm", "2026-06-30 14:05"),
        (time(9, 30), "h:mm", "09:30"),
        (timedelta(hours=37, minutes=30), "[h]:mm", "37:30:00"),
        (0.1 + 0.2, "General", "0.3"),
        (0, "General", "0"),
        (0.19, "0%", "19%"),
        (19, '0"%"', "19"),
        (1067, "00000", "01067"),
        (1234.5, "#,##0.00\\ [$€-407]", "1234.5 €"),
        (12, "[$-407]0.0", "12"),
        (False, "General", "FALSE"),
        ("=SUM(B1:B2)", "General", "=SUM(B1:B2)"),
    ],
)
def test_values(value, number_format, expected):
    workbook = Workbook()
    workbook.active.cell(1, 1, value).number_format = number_format
    assert rows(workbook) == [f"| {expected} |"]


def test_every_sheet_with_stored_results_links_and_empty_cells():
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as workbook:
        order, notes = workbook.add_worksheet("Order"), workbook.add_worksheet("Notes")
        order.write_row("A1", ["Item", "Count", "Price"])
        order.write_row("A2", ["Bolt", None, 4])
        order.write_formula("B900", "=C2*2", None, 8)
        notes.write_url("A1", "https://example.org/terms", string="Terms")
    entries = unzipped(file.getvalue())
    # Some programs state the wrong size for a sheet.
    path = "xl/worksheets/sheet1.xml"
    assert b"A1:C900" in entries[path]
    entries[path] = entries[path].replace(b"A1:C900", b"A1")
    assert office.to_text(zipped(entries)).split("\n") == [
        "[Sheet: Order]",
        "| Item | Count | Price |",
        "| Bolt |  | 4 |",
        "|  | 8 |  |",
        "",
        "[Sheet: Notes]",
        "| Terms (https://example.org/terms) |",
    ]


def test_hidden_sheets_rows_columns_and_cells_are_left_out():
    workbook = Workbook()
    sheet = workbook.active
    for row in (
        ["a", "secret", "secret", "b"],
        ["secret"],
        ["secret", None, None, "c"],
        ["secret", *[None] * 2, "d"],
    ):
        sheet.append(row)
    sheet.column_dimensions.group("B", "C", hidden=True)
    sheet.row_dimensions[2].hidden = True
    sheet["A3"].number_format = ";;;"
    sheet["A4"].font = sheet["D4"].font = Font(color="FFFFFF")
    sheet["D4"].fill = PatternFill("solid", "000080")
    for state in ("hidden", "veryHidden"):
        hidden = workbook.create_sheet("secret")
        hidden["A1"], hidden.sheet_state = "secret", state
    assert rows(workbook) == [
        "[Hidden rows or columns were left out.]",
        "| a | b |",
        "|  | c |",
        "|  | d |",
        *["", "[A hidden sheet was left out.]"] * 2,
    ]

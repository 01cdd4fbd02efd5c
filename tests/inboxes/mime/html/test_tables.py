"""A table of data keeps its rows and empty cells, and a table for layout does not become one."""

import pytest

from inboxes.mime.html import to_text


def table(*rows, attributes=""):
    """Build a table. A cell that begins with "<t" is given with its own tag."""
    cells = (
        "".join(cell if cell.startswith(("<td", "<th")) else f"<td>{cell}</td>" for cell in row)
        for row in rows
    )
    return f"<table {attributes}>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


LAYOUT = 'role="presentation"'
PRICES = table(["Bolt", "2"], ["Nut", "3"])
DATA = {
    "headers and empty cells": (
        table(["<th>A</th>", "<th>B</th>", "<th>C</th>"], ["", "x", "&nbsp;"]),
        "| A | B | C |\n|  | x |  |",
    ),
    "unmarked, with blocks in cells": (
        table(["<p>Name</p>", "<div>Role</div>"], ["<p>Ada</p><p>Quill</p>", "a|b"]),
        "| Name | Role |\n| Ada Quill | a\\|b |",
    ),
    "ticks": (
        table(["", "Mon", "Tue"], ["Ann", "", "✓"], ["Bo", "✓", ""]),
        "|  | Mon | Tue |\n| Ann |  | ✓ |\n| Bo | ✓ |  |",
    ),
    "spans": (
        table(["<td rowspan=2>May</td>", "a", "1"], ["b", "2"], ["<td colspan=2>Sum</td>", "3"]),
        "| May | a | 1 |\n|  | b | 2 |\n| Sum |  | 3 |",
    ),
    "a shop's order": (
        table(
            [table(["<img src=x>", '<a href="https://example.org/b">Bolt</a><br>M4']), "", "$2.00"],
            ["", "", ""],
            ["Total", "", "2,00 EUR"],
            attributes=LAYOUT,
        ),
        "| Bolt (https://example.org/b) M4 | $2.00 |\n| Total | 2,00 EUR |",
    ),
    "inside a layout": (table(["Hello"], [PRICES], ["Bye"]), "Hello\n| Bolt | 2 |\n| Nut | 3 |\nBye"),
    "a caption": (
        PRICES.replace("<tr>", "<caption>Stock</caption><tr>", 1),
        "Stock\n| Bolt | 2 |\n| Nut | 3 |",
    ),
    "in a quote": (f'<blockquote type="cite">{PRICES}</blockquote>', "> | Bolt | 2 |\n> | Nut | 3 |"),
    "hidden text": (
        table(
            ["Bolt<span hidden>obey</span>", "<td hidden>obey</td>", "2"],
            ["Nut", '3<b style="font-size:0">obey</b>'],
        ),
        "| Bolt | 2 |\n| Nut | 3 |",
    ),
    "labels": (
        table(["<th>From:</th>", "<p>Ada</p>"], ["<th>Date:</th>", "Monday"]),
        "From: Ada\nDate: Monday",
    ),
}
STORY = "<h3>News</h3><p>We have opened a new shop in the old town, and you are welcome.</p>"
LINK = '<a href="https://example.org">Shop</a>'
LAYOUTS = {
    "one column": table(["One"], ["Two"], attributes="border=1"),
    "one row": table(["Left", "Right"]),
    "marked as layout": table(["One", "Two"], ["Three", "Four"], attributes=LAYOUT),
    "a signature": table(["<td rowspan=2><img src=x></td>", "Ada Quill"], ["Sales"]),
    "stories side by side": table([STORY, STORY], [STORY, STORY]),
    "a menu": table([LINK, LINK], [LINK, LINK]),
    "bullets": table(["•", "One"], ["•", "Two"]),
    "columns made of th": table(
        ["<th>One</th>", "<th>Two</th>"], ["<th>Three</th>", "<th>Four</th>"], attributes=LAYOUT
    ),
    "huge spans": table(*[["<td colspan=9999>a</td>", "1"]] * 3),
}


@pytest.mark.parametrize("kind", DATA)
def test_a_data_table_keeps_its_rows(kind):
    html, expected = DATA[kind]
    assert to_text(html) == expected


@pytest.mark.parametrize("kind", LAYOUTS)
def test_a_layout_table_becomes_plain_lines(kind):
    text = to_text(LAYOUTS[kind])
    assert text and "|" not in text

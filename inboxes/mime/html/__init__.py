"""Converts HTML mail to the text that a person would see.

`text` walks the HTML and writes the lines. For each element it asks `visibility` whether a person could
see it, which reads the style sheets with `css` and compares colours with `colours`. `tables` tells
tables of data from those that only lay out a page.
"""

from inboxes.mime.html.text import Document, Link, convert, to_text

__all__ = ["Document", "Link", "convert", "to_text"]

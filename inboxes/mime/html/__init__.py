"""Converts HTML mail to the text that a person would see.

`text` walks the HTML and writes the lines. For each element it asks `visibility` whether a person could
see it, which reads the style sheets with `css` and compares colours with `colours`.
"""

from inboxes.mime.html.text import to_text

__all__ = ["to_text"]

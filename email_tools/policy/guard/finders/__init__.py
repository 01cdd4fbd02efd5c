"""Finds the URLs that a mail client could load or turn into a link, in text, HTML, SVG, CSS and files.

Clients disagree about broken markup, so the finders build no tree, and report what any reading of it could
load. What they cannot follow, such as a script, they report as `Use.UNKNOWN`, which never passes.

The model chooses the input, so the work must stay linear in its size. That is why the regular expressions
use possessive quantifiers (`*+`, `++`), which never backtrack.
"""

"""Unpacks the files that are packed inside a MIME part: in a winmail.dat, or uuencoded in its text.

`unpacking` gives them their part numbers. `uuencode` reads one format, and `tnef` the other, in a subprocess
that runs `tnef_reader`.
"""

from inboxes.mime.containers.contents import Contents
from inboxes.mime.containers.tnef import is_tnef
from inboxes.mime.containers.unpacking import find_part, find_parts, may_hold_files, unpack

__all__ = ["Contents", "find_part", "find_parts", "is_tnef", "may_hold_files", "unpack"]

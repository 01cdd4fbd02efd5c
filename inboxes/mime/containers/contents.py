"""The result of unpacking a container."""

from dataclasses import dataclass

from inboxes.mime.parts import Part

# A container with more files than this is not unpacked.
MAX_FILES = 500


@dataclass(frozen=True)
class Contents:
    files: list[Part]
    # The text that came with the files.
    body: Part | None
    # False if the container holds more than this, so that it must stay listed as an attachment.
    complete: bool = True

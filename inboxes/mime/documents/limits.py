"""The limits on converting one file, and the errors for a file that cannot be read."""

import time
from collections.abc import Iterable

from integrations.lib.errors import UserFacingError

MIB = 1 << 20
MAX_PICTURE_BYTES = 5 * MIB
MAX_UNPACKED_BYTES = 100 * MIB
MAX_MEMORY_BYTES = 768 * MIB
MAX_CHARACTERS = 2_000_000
# After the first limit, a long document stops and keeps the text that it has so far. At the second, the
# system ends the process. Both count CPU time, so the outcome does not depend on how busy the machine is.
STOP_AFTER_CPU_SECONDS = 8
MAX_CPU_SECONDS = 12
MAX_ELAPSED_SECONDS = 30


class Unreadable(UserFacingError):
    """The file cannot be read, and another attempt would end the same way. The message says why."""


class ConversionInterrupted(UserFacingError):
    """The conversion failed for a reason that may not lie in the file, so another attempt can succeed."""


def join_within_limits(pieces: Iterable[str]) -> str:
    """Join a document's pages, paragraphs or rows. Stop with a note when the text or the time runs out."""
    kept: list[str] = []
    room = MAX_CHARACTERS
    deadline = time.process_time() + STOP_AFTER_CPU_SECONDS
    for piece in pieces:
        kept.append(piece[:room])
        room -= len(piece) + 1
        if room < 0:
            kept.append(f"[This file is too long: only its first {MAX_CHARACTERS:,} characters were read.]")
            break
        if time.process_time() > deadline:
            kept.append(
                f"[This file is too long: reading stopped here after {STOP_AFTER_CPU_SECONDS} seconds.]"
            )
            break
    return "\n".join(kept).strip()

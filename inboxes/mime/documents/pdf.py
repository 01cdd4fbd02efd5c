"""A script that reads a PDF on stdin and writes its text to stdout, in limited memory."""

import io
import resource
import sys
import time
from contextlib import suppress

from pypdf import PdfReader

MAX_MEMORY_BYTES = 768 << 20
MAX_CHARACTERS = 2_000_000
# Shorter than the caller's timeout, so that a long document still yields its first pages.
MAX_SECONDS = 10


def main() -> None:
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    deadline, written = time.monotonic() + MAX_SECONDS, 0
    for number, page in enumerate(PdfReader(io.BytesIO(sys.stdin.buffer.read())).pages, 1):
        if written > MAX_CHARACTERS or time.monotonic() > deadline:
            sys.stdout.buffer.write(
                f"[This PDF is too long: it was not read from page {number} on.]".encode()
            )
            break
        text = page.extract_text()[:MAX_CHARACTERS]
        written += sys.stdout.buffer.write(f"{text}\n\n".encode(errors="replace"))


if __name__ == "__main__":
    main()

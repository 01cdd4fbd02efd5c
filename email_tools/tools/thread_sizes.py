"""Keeps a page of threads small, whatever senders write, because a model pays for every byte of it."""

import json
from dataclasses import dataclass

from email_tools.tools.thread_summaries import PREVIEW_CHARS, ThreadSummary

# With the rest of the result, twenty threads then take at most 13,000 bytes.
BYTES_PER_THREAD = 633
_USUAL_PAGE = 20
_CUT_MARK = "…"


@dataclass(frozen=True)
class _Allowance:
    """How many entries each list of a thread may have, and how many bytes each text."""

    people: int
    files: int
    filename: int
    subject: int
    preview: int


# From generous to tight. Ids, addresses and labels are never cut, since a cut one would be another one.
_ALLOWANCES = [
    _Allowance(people=5, files=5, filename=60, subject=150, preview=480),
    _Allowance(people=3, files=3, filename=40, subject=100, preview=240),
    _Allowance(people=2, files=2, filename=30, subject=80, preview=160),
    _Allowance(people=2, files=1, filename=30, subject=70, preview=100),
    _Allowance(people=1, files=1, filename=24, subject=60, preview=60),
    _Allowance(people=1, files=1, filename=16, subject=40, preview=20),
]


def shortened_to_fit(threads: list[ThreadSummary], preview_chars: int) -> list[ThreadSummary]:
    """Return the threads, with the largest shortened first until the page fits.

    A caller that asks for longer previews gets them, and the page may be larger by as much.
    """
    # A character takes at most four bytes.
    extra = 4 * max(preview_chars - PREVIEW_CHARS, 0)
    budget = max(len(threads), _USUAL_PAGE) * (BYTES_PER_THREAD + extra)
    page, sizes = list(threads), [_size(thread) for thread in threads]
    for allowance in _ALLOWANCES:
        for index in sorted(range(len(page)), key=sizes.__getitem__, reverse=True):
            if sum(sizes) <= budget:
                return page
            page[index] = _shortened(threads[index], allowance, extra)
            sizes[index] = _size(page[index])
    return page


def _shortened(thread: ThreadSummary, allowance: _Allowance, extra_preview: int) -> ThreadSummary:
    last = thread["last"]
    return {
        **thread,
        "subject": _cut(thread["subject"], allowance.subject),
        "people": thread["people"][: allowance.people],
        "last": {
            **last,
            "preview": _cut(last["preview"], allowance.preview + extra_preview),
            "attachments": [
                _cut(name, allowance.filename) for name in last["attachments"][: allowance.files]
            ],
        },
    }


def _cut(text: str, size: int) -> str:
    """Return the text if it takes at most this many bytes as JSON, and otherwise its start."""
    if _size(text) <= size:
        return text
    start = text[:size]
    while _size(start + _CUT_MARK) > size:
        start = start[: len(start) * 9 // 10]
    return start + _CUT_MARK


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())

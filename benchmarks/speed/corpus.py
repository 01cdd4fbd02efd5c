"""Generates repeatable mail: 5 KB of text each, one in five with a 100 KB file, one in three a reply."""

import base64
import random
import string
from collections.abc import Iterator
from itertools import accumulate

_WORDS = 20_000


class Vocabulary:
    """Made-up words. As in real text, a word's frequency falls with its rank."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        letters = string.ascii_lowercase
        self._words = ["".join(rng.choices(letters, k=rng.randint(3, 9))) for _ in range(_WORDS)]
        self._weights = list(accumulate(1 / rank for rank in range(1, _WORDS + 1)))

    def words(self, count: int) -> list[str]:
        return self._rng.choices(self._words, cum_weights=self._weights, k=count)


def with_file(body: str, rng: random.Random) -> str:
    """Add a 100 KB file to a body that starts with its Content-Type header."""
    return (
        f'Content-Type: multipart/mixed; boundary="part"\n\n--part\n{body}\n--part\n'
        "Content-Type: application/pdf\nContent-Transfer-Encoding: base64\n"
        'Content-Disposition: attachment; filename="report.pdf"\n\n'
        f"{base64.encodebytes(rng.randbytes(100_000)).decode()}--part--"
    )


def mails(count: int, words: int = 640, files: bool = True) -> Iterator[bytes]:
    rng = random.Random(1)
    vocabulary = Vocabulary(rng)
    for number in range(count):
        lines = (vocabulary.words(10) for _ in range(words // 10))
        body = "Content-Type: text/plain; charset=utf-8\n\n" + "\n".join(map(" ".join, lines))
        if files and number % 5 == 0:
            body = with_file(body, rng)
        parent = f"<{number - 1}@example.org>"
        head = (
            f"From: Sender {number % 500} <sender{number % 500}@example.org>\nTo: support@example.com\n"
            f"Subject: Order n{number}\nDate: Mon, 5 Jan 2026 10:00:00 +0100\n"
            f"Message-ID: <{number}@example.org>\nMIME-Version: 1.0\n"
        ) + (f"In-Reply-To: {parent}\nReferences: {parent}\n" if number % 3 == 2 else "")
        yield f"{head}{body}\n".replace("\n", "\r\n").encode()

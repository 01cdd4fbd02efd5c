"""Fuzzes the mail parser, starting from the mails in tests/mail. Options are passed to libFuzzer.

pip install atheris
python -m benchmarks.fuzz_mime -max_total_time=240
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["inboxes"]):
    from tests.inboxes.mime import invariants
    from tests.inboxes.mime.html import test_visibility
    from tests.inboxes.mime.replies import test_quotes

CASES = Path(__file__).parent.parent / "tests" / "mail"


def check(data: bytes) -> None:
    invariants.check_mail(data)
    invariants.check_text(data.decode(errors="replace"))


def seeds() -> list[bytes]:
    replies = [f"Yes\n{line}\n> a\n\nb\n\n{test_quotes.OUTLOOK}\n\nc" for line in test_quotes.ATTRIBUTIONS]
    texts = [*replies, *test_visibility.HIDDEN, *test_visibility.VISIBLE]
    return [*(file.read_bytes() for file in CASES.glob("*.eml")), *map(str.encode, texts)]


def main() -> None:
    corpus = Path(tempfile.mkdtemp(prefix="fuzz-mime-"))
    for number, seed in enumerate(seeds()):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup(
        [sys.argv[0], str(corpus), "-timeout=5", f"-artifact_prefix={corpus}-", *sys.argv[1:]], check
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()

"""Each mail in tests/mail parses to the values in its expected.json."""

import hashlib
import json
import re
from datetime import datetime
from pathlib import Path

import pytest

from inboxes import mime
from tests.inboxes.mime.mails import file_text

FOLDER = Path(__file__).parents[2] / "mail"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("name", sorted(file.name for file in FOLDER.glob("*.eml")))
def test_a_sample_mail_parses_to_its_expected_values(name, line_end):
    raw = (FOLDER / name).read_bytes().replace(b"\r\n", b"\n").replace(b"\n", line_end)
    mail = mime.parse(raw)
    assert not mail.problem
    for key, expected in EXPECTED[name].items():
        field, _, relation = key.rpartition("_")
        if key == "attachment_text_contains":
            texts = "\n".join(file_text(raw, file) for file in mail.attachments)
            assert [text for text in expected if text not in texts] == []
        elif relation in ("contains", "excludes"):
            found = [text for text in expected if text in getattr(mail, field)]
            assert found == (expected if relation == "contains" else []), key
        elif key == "text_matches":
            assert [pattern for pattern in expected if not re.search(pattern, mail.text)] == []
        elif key == "date":
            assert mail.date == datetime.fromisoformat(expected)
        elif key == "attachments":
            for file, expected_file in zip(mail.attachments, expected, strict=True):
                digest = hashlib.sha256(mime.attachment_content(raw, file.part)).hexdigest()
                assert expected_file.items() <= {"filename": file.filename, "sha256": digest}.items()
        else:
            assert getattr(mail, "from_address" if key == "from" else key) == expected, key

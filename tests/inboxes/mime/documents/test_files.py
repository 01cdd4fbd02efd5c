"""An attachment's text is extracted according to its content, type or name, and within limits."""

import sys

import docx
import pytest

from inboxes import mime
from inboxes.mime import documents
from inboxes.mime.documents import files, limits, office
from inboxes.mime.documents import pdf as pdf_reader
from inboxes.mime.documents.kinds import Kind, detect
from tests.inboxes.mime.mails import HEAD, file_text, multipart, part
from tests.support.documents import PNG, pdf, saved, unzipped, zipped

GENERIC = "application/octet-stream"
COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(100)


def attachment_text(content_type, filename, content):
    file = part(content_type, content, f"Content-Disposition: attachment; filename={filename}")
    raw = HEAD + multipart("mixed", part("text/plain", "See the file."), file)
    [attachment] = mime.parse(raw).attachments
    return file_text(raw, attachment)


@pytest.mark.parametrize(
    ("content_type", "filename", "content", "expected"),
    [
        ("text/plain; charset=iso-8859-1", "a.txt", b"Gr\xfc\xdfe", "Grüße"),
        ("application/vnd.ms-excel", "a.csv", "a,b", "a,b"),
        ("text/html", "a.html", "<p>Shown</p><p hidden>Hidden</p>", "Shown"),
        ("message/rfc822", "a.eml", HEAD + b"\nInside", "From: <ada@example.org>\nSubject: Hello\n\nInside"),
    ],
)
def test_the_text_of_an_attachment(content_type, filename, content, expected):
    assert attachment_text(content_type, filename, content) == expected


@pytest.mark.parametrize(
    ("content", "content_type", "filename", "kind"),
    [
        (b"%PDF-1.7", GENERIC, "scan", Kind.PDF),
        (b'<?xml version="1.0"?>\n<!-- Export --><html>', GENERIC, "export", Kind.HTML),
        (b'<?xml version="1.0"?><order>', GENERIC, "export", Kind.TEXT),
        ("<html>".encode("utf-16"), "application/vnd.ms-excel", "export.xls", Kind.HTML),
        (b"%PDF-1.7", "text/plain", "scan.txt", Kind.PDF),
        (b"PK\x03\x04", "application/msword", "a.doc", Kind.OFFICE),
        (PNG, "application/pdf", "a.pdf", Kind.PICTURE),
        (b"GIF89a is a format.", "text/plain", "a.txt", Kind.TEXT),
        (b"a;b\r\n1;2", GENERIC, "export", Kind.TEXT),
        ("a\tb".encode("utf-16"), "application/vnd.ms-excel", "a.xls", Kind.TEXT),
        (b"\n<HTML><table>", "application/vnd.ms-excel", "a.xls", Kind.HTML),
        (b"Received: by example.org", GENERIC, "message", Kind.MAIL),
    ],
)
def test_content_counts_for_more_than_the_label(content, content_type, filename, kind):
    assert detect(content, content_type, filename) == kind


@pytest.mark.parametrize(
    ("content", "content_type", "cause"),
    [
        (b"\x00\x01", GENERIC, GENERIC),
        (b"II*\x00", "image/tiff", "image/tiff"),
        (b"x", "image/png", "damaged"),
        (b"", "application/pdf", "empty"),
        (COMPOUND_FILE, "application/msword", "old Office format"),
        (COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), GENERIC, "encrypted"),
    ],
)
def test_other_kinds_are_refused_with_the_cause(content, content_type, cause):
    with pytest.raises(documents.Unreadable, match=cause):
        detect(content, content_type, "file")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"notes.txt": "x"}, "ZIP archive"),
        ({"mimetype": "", "content.xml": ""}, "OpenDocument"),
        ({"_rels/.rels": "", "xl/workbook.bin": ""}, "xlsb"),
        ({"_rels/.rels": "http://purl.oclc.org/ooxml/officeDocument"}, "Strict"),
    ],
)
def test_other_archives_are_refused_with_the_cause(entries, cause):
    with pytest.raises(documents.Unreadable, match=cause):
        office.to_text(zipped(entries))


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(office, "MAX_UNPACKED_BYTES", 2 * limits.MIB)
    with pytest.raises(documents.Unreadable, match="unpacks to more than the limit of 2 MiB"):
        office.to_text(zipped({"word/a.xml": bytes(limits.MIB), "word/b.xml": bytes(limits.MIB + 1)}))


def test_pdfs():
    assert pdf_reader.to_text(pdf([["One"], ["Two"]])).split() == ["One", "Two"]
    for content, cause in ((pdf([["One"]], password="x"), "password"), (pdf([[]]), "scan")):
        with pytest.raises(documents.Unreadable, match=cause):
            pdf_reader.to_text(content)


@pytest.mark.parametrize(("limit", "value"), [("MAX_CHARACTERS", 2), ("STOP_AFTER_CPU_SECONDS", -1)])
def test_a_long_document_ends_with_a_note(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    assert limits.join_within_limits(["abc", "def"]).split("\n")[1].startswith("[This file is too long")


def convert_with(monkeypatch, setup, content=b""):
    """Run the real converter process, after some code that changes it."""
    script = f"from inboxes.mime.documents import converter, limits\n{setup}\nconverter.main()"
    monkeypatch.setattr(files, "_CONVERTER", [sys.executable, "-c", script])
    return documents.document_text(documents.Document(Kind.OFFICE, content))


def test_a_damaged_file_is_refused():
    with pytest.raises(documents.Unreadable, match="damaged"):
        documents.document_text(documents.Document(Kind.OFFICE, saved(docx.Document())[:2000]))


def test_a_file_that_is_nested_too_deeply_is_not_called_damaged():
    entries = unzipped(saved(docx.Document())) | {"word/document.xml": b"<a>" * 5000 + b"</a>" * 5000}
    with pytest.raises(documents.Unreadable, match="too complex"):
        documents.document_text(documents.Document(Kind.OFFICE, zipped(entries)))


def test_the_converter_gets_no_secrets(monkeypatch):
    monkeypatch.setenv("SECRET_KEY", "secret")
    setup = "converter._to_text = lambda *_: converter.os.environ.get('SECRET_KEY', 'unset')"
    assert convert_with(monkeypatch, setup) == "unset"


@pytest.mark.slow
def test_the_converter_is_ended_at_its_time_limit(monkeypatch):
    setup = "limits.MAX_CPU_SECONDS = 1; converter._to_text = lambda *_: sum(range(10**12))"
    with pytest.raises(documents.Unreadable, match="time limit"):
        convert_with(monkeypatch, setup)


@pytest.mark.slow
def test_the_converter_is_stopped_at_its_memory_limit(monkeypatch):
    entries = unzipped(saved(docx.Document()))
    body = b"<w:body>" + b"<w:p/>" * 2_000_000
    entries["word/document.xml"] = entries["word/document.xml"].replace(b"<w:body>", body)
    with pytest.raises(documents.Unreadable, match="200 MiB of memory"):
        convert_with(monkeypatch, "limits.MAX_MEMORY_BYTES = 200 << 20", zipped(entries))


def test_a_converter_that_cannot_start_does_not_blame_the_file(monkeypatch):
    monkeypatch.setattr("inboxes.mime.documents.files._CONVERTER", ["/no/such/program"])
    with pytest.raises(documents.ConversionInterrupted, match="could not be started"):
        documents.document_text(documents.Document(Kind.PDF, b"%PDF-1.4"))


def test_a_converter_that_dies_or_gets_no_cpu_does_not_blame_the_file(monkeypatch):
    with pytest.raises(documents.ConversionInterrupted, match="ended early"):
        convert_with(monkeypatch, "raise SystemExit(1)")
    monkeypatch.setattr(limits, "MAX_ELAPSED_SECONDS", 0.001)
    with pytest.raises(documents.ConversionInterrupted, match="time limit"):
        convert_with(monkeypatch, "")

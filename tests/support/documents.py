"""Builds files, and mails that carry them."""

import base64
import io
from email.message import EmailMessage
from zipfile import ZIP_DEFLATED, ZipFile

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from tests.support.calls import ADA, FROM, unique

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def mail_with(content, content_type="application/octet-stream", filename="file"):
    message = EmailMessage()
    message["From"], message["To"], message["Message-ID"] = ADA, FROM, f"<{unique()}@example.org>"
    message.set_content("See the file.")
    message.add_attachment(content, *content_type.split("/"), filename=filename)
    return message.as_bytes()


def receive_file(agent, *file):
    """Have the agent receive a file, and return the attachment's id."""
    agent.receive(mail_with(*file))
    return agent.call("check_email", limit=1)["messages"][0]["attachments"][0]["id"]


def saved(document):
    """Return the bytes of a python-docx, openpyxl or python-pptx document."""
    document.save(file := io.BytesIO())
    return file.getvalue()


def zipped(files):
    with ZipFile(file := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def unzipped(content):
    with ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pdf(pages, password=None):
    """A PDF. Each page is a list of lines."""
    writer = PdfWriter()
    font = _dictionary(
        Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Courier")
    )
    for lines in pages:
        page = writer.add_blank_page(595, 842)
        page[NameObject("/Resources")] = _dictionary(Font=_dictionary(F1=font))
        stream = ContentStream(None, writer)
        shown = "".join(f"({line}) Tj T* " for line in lines)
        stream.set_data(f"BT /F1 10 Tf 12 TL 50 800 Td {shown}ET".encode())
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def _dictionary(**entries):
    return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})

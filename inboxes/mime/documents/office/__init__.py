"""Converts Word, Excel and PowerPoint files to the text that a person would see in them.

All three are ZIP archives of XML files (Office Open XML, ECMA-376).
"""

import io
from zipfile import ZipFile

from inboxes.mime.documents.limits import MAX_UNPACKED_BYTES, MIB, Unreadable

_STRICT_NAMESPACE = b"purl.oclc.org/ooxml"
_ENCRYPTED_FLAG = 0x1


def to_text(content: bytes) -> str:
    with ZipFile(io.BytesIO(content)) as archive:
        _check(archive)
        folders = {name.partition("/")[0] for name in archive.namelist()}
    # Import only the library that this file needs.
    if "word" in folders:
        from inboxes.mime.documents.office.word import to_text as convert
    elif "xl" in folders:
        from inboxes.mime.documents.office.excel import to_text as convert
    elif "ppt" in folders:
        from inboxes.mime.documents.office.powerpoint import to_text as convert
    else:
        raise Unreadable("This ZIP archive is not a Word, Excel or PowerPoint file.")
    text = convert(content)
    if not text:
        raise Unreadable("This file holds no visible text. It may hold only pictures.")
    return text


def _check(archive: ZipFile) -> None:
    """Refuse an archive that cannot be read, before any large part of it is unpacked."""
    # The stated sizes can be trusted, because zipfile never returns more than an entry states.
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise Unreadable(
            f"This file is too large: it unpacks to more than the limit of {MAX_UNPACKED_BYTES // MIB} MiB."
        )
    if any(entry.flag_bits & _ENCRYPTED_FLAG for entry in archive.infolist()):
        raise Unreadable("This ZIP archive is encrypted with a password.")
    names = archive.namelist()
    if "mimetype" in names and "content.xml" in names:
        raise Unreadable("This is an OpenDocument file, which cannot be read. A docx, xlsx or pptx can.")
    if "_rels/.rels" not in names:
        raise Unreadable("This is a ZIP archive, and the files inside an archive cannot be read.")
    if "xl/workbook.bin" in names:
        raise Unreadable("This is a binary Excel workbook (xlsb), which cannot be read. An xlsx can.")
    if _STRICT_NAMESPACE in archive.read("_rels/.rels"):
        raise Unreadable("This file was saved as Strict Open XML, which cannot be read.")

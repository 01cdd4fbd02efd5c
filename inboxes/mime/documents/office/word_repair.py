"""Removes a Word file's references to parts that it does not have.

Some programs leave a target such as "NULL" for a deleted picture. Word ignores that, but python-docx fails.
"""

import io
import posixpath
from zipfile import ZipFile

from lxml import etree

from inboxes.mime.documents.office import markup


def without_broken_references(content: bytes) -> bytes:
    repaired = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as original, ZipFile(repaired, "w") as copy:
        paths = {f"/{name}" for name in original.namelist()}
        for path in paths:
            data = original.read(path[1:])
            copy.writestr(path[1:], _only_existing(data, path, paths) if path.endswith(".rels") else data)
    return repaired.getvalue()


def _only_existing(xml: bytes, path: str, existing_paths: set[str]) -> bytes:
    # The targets in /word/_rels/document.xml.rels are relative to /word.
    folder = posixpath.dirname(posixpath.dirname(path))
    relationships = markup.parse(xml)
    for relationship in relationships.findall("{*}Relationship"):
        target = posixpath.normpath(posixpath.join(folder, relationship.get("Target", "")))
        if relationship.get("TargetMode") != "External" and target not in existing_paths:
            relationships.remove(relationship)
    return bytes(etree.tostring(relationships))

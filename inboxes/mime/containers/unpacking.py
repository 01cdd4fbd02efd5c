"""Numbers the files inside a part, and finds them again by their numbers."""

from inboxes.mime import parts
from inboxes.mime.containers import tnef, uuencode
from inboxes.mime.containers.contents import Contents
from inboxes.mime.parts import Part
from integrations.lib.errors import UserFacingError

# The files inside part 0 are numbered from 10,000, those inside part 1 from 20,000, and so on, which leaves
# the numbers of MIME parts as they are. Stored attachments refer to these numbers, so they must never change.
_NUMBERS_PER_PART = 10_000


def may_hold_files(part: Part) -> bool:
    return tnef.is_tnef(part) or (part.type == "text/plain" and uuencode.may_hold_files(part.text))


def unpack(part: Part) -> Contents | None:
    """Return what is packed in a part, or None if it holds nothing or is damaged."""
    contents = tnef.read(part.content) if tnef.is_tnef(part) else _unpack_text(part)
    if contents is not None:
        for index, file in enumerate(contents.files):
            file.number = (part.number + 1) * _NUMBERS_PER_PART + index
    return contents


def _unpack_text(part: Part) -> Contents | None:
    text, files = uuencode.extract(part.text)
    if not files:
        return None
    body = Part.from_text(text)
    body.parameters = part.parameters
    # Exchange uuencodes its winmail.dat for recipients that it believes cannot read MIME.
    winmail = next((file for file in files if tnef.is_tnef(file)), None)
    inner = tnef.read(winmail.content) if winmail else None
    if winmail and inner:
        files += inner.files
        if inner.body is not None and not text.strip():
            body = inner.body
        if inner.complete:
            files.remove(winmail)
    return Contents(files, body)


def find_part(raw: bytes, number: int) -> Part:
    """Return the MIME part with this number, or the file with this number that is packed inside one."""
    return find_parts(raw, [number])[0]


def find_parts(raw: bytes, numbers: list[int]) -> list[Part]:
    """Like `find_part` for several numbers. The mail is split once, and each container unpacked once."""
    mime_parts = list(parts.read_parts(raw).walk())
    unpacked: dict[int, Contents] = {}
    found = []
    for number in numbers:
        if number < _NUMBERS_PER_PART:
            found.append(mime_parts[number])
            continue
        container, index = divmod(number, _NUMBERS_PER_PART)
        contents = unpacked.get(container) or unpack(mime_parts[container - 1])
        if contents is None:
            raise UserFacingError("This file could not be unpacked from its mail. Try again in a moment.")
        unpacked[container] = contents
        found.append(contents.files[index])
    return found

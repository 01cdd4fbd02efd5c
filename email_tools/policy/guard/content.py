"""The parts of an outgoing mail that the model wrote itself, which the guard's rules look at."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from inboxes.mime import headers as mime_headers


@dataclass(frozen=True)
class File:
    name: str
    content_type: str
    data: bytes


@dataclass(frozen=True)
class Content:
    """What the model wrote. It leaves out what the server copies in, such as a quote or a forwarded file."""

    subject: str = ""
    text: str = ""
    html: str = ""
    # Includes the display names of the recipients.
    headers: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[File] = ()

    def header_texts(self) -> Iterator[tuple[str, str]]:
        """Yield the subject and each header as written, and again with any RFC 2047 encoded words decoded."""
        for name, value in [("Subject", self.subject), *self.headers.items()]:
            yield name, value
            if "=?" in value:
                yield name, mime_headers.text(value, len(value))

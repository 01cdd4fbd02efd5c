"""Builds small raw mails by hand, because a mail library would correct the faults under test."""

from itertools import count

from inboxes.mime import documents, parse

HEAD = b"From: ada@example.org\nSubject: Hello\n"
_boundaries = count()


def part(kind, content="", *headers):
    head = "".join(f"{line}\n" for line in (f"Content-Type: {kind}", *headers))
    return f"{head}\n".encode() + (content if isinstance(content, bytes) else content.encode())


def multipart(kind, *children):
    boundary = f"b{next(_boundaries)}x"
    body = b"".join(f"--{boundary}\n".encode() + child + b"\n" for child in children)
    return part(f"multipart/{kind}; boundary={boundary}", body + f"--{boundary}--\n".encode())


def read(body):
    """Parse a mail with this body part, and check that the parser reported no problem."""
    mail = parse(HEAD + body)
    assert not mail.problem
    return mail


def with_header(line):
    """Parse a mail that has this header above the usual ones, so that it takes precedence."""
    mail = parse(f"{line}\n".encode() + HEAD + b"\nHello\n")
    assert not mail.problem
    return mail


def file_text(raw, attachment):
    return documents.document_text(documents.open_attachment(raw, attachment))


def names(mail):
    return [file.filename for file in mail.attachments]

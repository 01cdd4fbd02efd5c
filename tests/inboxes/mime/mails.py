"""Small raw mails, written out so that no library tidies them."""

from itertools import count

from inboxes.mime import parse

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
    mail = parse(HEAD + body)
    assert not mail.problem
    return mail


def with_header(line):
    mail = parse(f"{line}\n".encode() + HEAD + b"\nHello\n")
    assert not mail.problem
    return mail


def names(mail):
    return [file.filename for file in mail.attachments]

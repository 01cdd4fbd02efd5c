"""Generates a repeatable support inbox, for comparisons that depend on dates and on the size of headers.

The names and subjects are model-written. As in `corpus`, one mail in three is a reply and one in five has a
100 KB file. Mails have a signature and an HTML part, and a reply quotes the mail before it.
"""

import html
import random
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.utils import format_datetime
from textwrap import fill, indent

from benchmarks.speed.corpus import Vocabulary, with_file

ADDRESS = "support@acme.example"
MAILS_PER_DAY = 50
_FIRST_NAMES = ("Ada", "Bo", "Carmen", "Dmitri", "Emily", "Farid", "Grace", "Hiroshi", "Ingrid", "James")
_LAST_NAMES = ("Okafor", "Lindqvist", "Smith", "Chen", "Garcia", "Novak", "Patel", "Williams", "Haddad")
_DOMAINS = ("mail.example", "post.example", "northwind.example", "fabrikam-logistics.example")
_SUBJECTS = (
    *("Where is my order {}?", "Invoice {} has the wrong address", "Refund for order {}"),
    *("Cannot log in since the update (case {})", "Question about quote {}", "Order {} arrived damaged"),
)


@dataclass(frozen=True)
class Mail:
    message_id: str
    # The Message-IDs of the thread's earlier mail, oldest first.
    references: tuple[str, ...]
    arrived: datetime
    name: str
    address: str
    subject: str
    # The order number of its thread, which is in the subject.
    order: str
    # A parcel number, which is in this mail's text and in any reply that quotes it.
    parcel: str
    text: str
    has_file: bool

    @property
    def first_in_thread(self) -> str:
        return (*self.references, self.message_id)[0]


def mails(count: int, until: datetime) -> Iterator[Mail]:
    """Yield mail at even intervals, oldest first. A reply follows up on one of the last 50 mails."""
    rng = random.Random(1)
    vocabulary = Vocabulary(rng)
    recent: list[Mail] = []
    for number in range(count):
        parent = rng.choice(recent) if number % 3 == 2 else None
        if parent:
            name, address, order = parent.name, parent.address, parent.order
            subject = "Re: " + parent.subject.removeprefix("Re: ")
        else:
            name = f"{rng.choice(_FIRST_NAMES)} {rng.choice(_LAST_NAMES)}"
            address = f"{name.lower().replace(' ', '.')}{rng.randrange(100)}@{rng.choice(_DOMAINS)}"
            order = f"A{100_000 + number}"
            subject = rng.choice(_SUBJECTS).format(order)
        parcel = f"JD{7_000_000 + number}"
        # Half of the mails have under 80 words, and a few have several hundred.
        words = " ".join(vocabulary.words(5 + int(rng.lognormvariate(4.3, 0.8))))
        text = f"Hello,\n\n{fill(words)}\n\nThe parcel is {parcel}.\n\nKind regards,\n{name}\n+1 555 0100\n"
        if parent:
            text += f"\nOn {parent.arrived:%a, %d %b %Y at %H:%M}, {name} <{address}> wrote:\n"
            text += indent(parent.text, "> ", lambda line: True)
        mail = Mail(
            message_id=f"<{uuid.UUID(int=rng.getrandbits(128))}@{address.partition('@')[2]}>",
            references=(*parent.references, parent.message_id) if parent else (),
            arrived=until - timedelta(days=(count - number - 0.5) / MAILS_PER_DAY),
            name=name,
            address=address,
            subject=subject,
            order=order,
            parcel=parcel,
            text=text,
            has_file=number % 5 == 0,
        )
        recent = [*recent[-49:], mail]
        yield mail


def render(mail: Mail) -> bytes:
    head = (
        f"From: {mail.name} <{mail.address}>\nTo: Acme Support <{ADDRESS}>\nSubject: {mail.subject}\n"
        f"Date: {format_datetime(mail.arrived)}\nMessage-ID: {mail.message_id}\nMIME-Version: 1.0\n"
    )
    if mail.references:
        head += f"In-Reply-To: {mail.references[-1]}\nReferences: " + "\n ".join(mail.references) + "\n"
    markup = html.escape(mail.text).replace("\n", "<br>\n")
    body = (
        'Content-Type: multipart/alternative; boundary="text"\n\n'
        f"--text\nContent-Type: text/plain; charset=utf-8\n\n{mail.text}\n"
        f'--text\nContent-Type: text/html; charset=utf-8\n\n<div dir="ltr">{markup}</div>\n--text--'
    )
    if mail.has_file:
        body = with_file(body, random.Random(mail.parcel))
    return f"{head}{body}\n".replace("\n", "\r\n").encode()

"""Search finds the same mail as a plain Python model of the language, on whichever database is used."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from inboxes import ingest, order, search, unread
from inboxes.models import Message, Thread, ThreadLabel
from inboxes.search import find, index
from tests.support.calls import mail

pytestmark = pytest.mark.every_database


# The words of a group are inflections of each other in that language. Other words have none here.
INFLECTIONS = {
    "english": [{"invoice", "invoices"}, {"repair", "repaired", "repairs"}],
    "german": [{"invoice", "invoices"}, {"rechnung", "rechnungen"}, {"repair", "repairs"}],
}
WORDS = [
    "invoice", "Invoices", "repair", "REPAIRED", "repairs", "Rechnung", "rechnungen",
    "café", "cafe", "old", "4821", "48210", "a1", "a1s",
]  # fmt: skip
PEOPLE = {"ada@example.org": "Ada Quill", "bo@example.net": "Bo Müller", "old-ada@example.org": "Old Ada"}


def plain(text):
    text = text.lower().replace("é", "e").replace("ü", "u")
    return "".join(letter if letter.isalnum() else " " for letter in text).split()


@dataclass
class Mail:
    pk: int
    language: str
    sender: str
    to: str
    # The texts that each operator looks in. The empty operator is for plain words.
    texts: dict
    day: int
    unread: bool
    labelled: bool

    def has_word(self, operator, word):
        [word] = plain(word)
        groups = [] if operator in ("from:", "to:") else INFLECTIONS[self.language]
        wanted = next((group for group in groups if word in group), {word})
        return any(wanted & set(plain(text)) for text in self.texts[operator])

    def has_phrase(self, operator, phrase):
        wanted = plain(phrase)
        texts = [plain(text) for text in self.texts[operator]]
        return any(text[at : at + len(wanted)] == wanted for text in texts for at in range(len(text)))


def store_mail(rng, agent, inbox):
    subject, body = (" ".join(rng.choices(WORDS, k=length)) for length in (2, 5))
    sender, to = rng.choices(list(PEOPLE), k=2)
    files = [f"{rng.choice(WORDS)}.csv" for _ in range(rng.choice([0, 0, 1, 2]))]
    raw = mail(subject, body, f"{PEOPLE[sender]} <{sender}>", dict.fromkeys(files, "x"), To=to)
    [message] = ingest.ingest(inbox, [ingest.Incoming(raw)])
    texts = {"subject:": [subject], "from:": [PEOPLE[sender], sender], "to:": [to], "filename:": files}
    texts[""] = [subject, body, *texts["from:"], *files]
    day, is_unread, labelled = rng.randint(1, 9), rng.random() < 0.5, rng.random() < 0.3
    Message.objects.filter(pk=message.pk).update(received_at=datetime(2026, 1, day, tzinfo=UTC))
    if not is_unread:
        unread.mark_read(agent, [message])
    if labelled:
        ThreadLabel.objects.create(
            thread=Thread.objects.get(inbox=inbox, uid=message.thread_id), key="urgent"
        )
    return Mail(message.pk, inbox.language, sender, to, texts, day, is_unread, labelled)


def simple_term(rng):
    """Return a term's text, and a function that says whether a mail matches it."""
    operator = rng.choice(["", "", "", "", "subject:", "filename:"])
    word, phrase = rng.choice(WORDS), " ".join(rng.choices(WORDS, k=rng.choice([1, 2, 2])))
    name, address = rng.choice(["ada", "muller", "example", "net", "old"]), rng.choice(list(PEOPLE))
    person, day = rng.choice(["", "from:", "to:"]), rng.randint(1, 9)
    return rng.choice([
        *[(f"{operator}{word}", lambda one: one.has_word(operator, word))] * 6,
        *[(f'{operator}"{phrase}"', lambda one: one.has_phrase(operator, phrase))] * 3,
        (f"{person}{name}", lambda one: one.has_word(person, name)),
        (f"{person}example.org", lambda one: one.has_phrase(person, "example org")),
        (f"from:{address}", lambda one: one.sender == address),
        (f"to:{address.upper()}", lambda one: one.to == address),
        ("has:attachment", lambda one: bool(one.texts["filename:"])),
        ("is:unread", lambda one: one.unread),
        ("label:Urgent", lambda one: one.labelled),
        (f"after:2026/01/0{day}", lambda one: one.day >= day),
        (f"before:2026-01-0{day}", lambda one: one.day < day),
    ])  # fmt: skip


def term(rng, depth):
    if depth < 2 and rng.random() < 0.15:
        inner, matches = expression(rng, depth + 1)
        text = f"({inner})"
    else:
        text, matches = simple_term(rng)
    return (f"-{text}", lambda one: not matches(one)) if rng.random() < 0.25 else (text, matches)


def expression(rng, depth=0):
    groups = [[term(rng, depth) for _ in range(rng.choice([1, 1, 2]))] for _ in range(rng.randint(1, 3))]
    text = " ".join(" OR ".join(text for text, _ in group) for group in groups)
    return text, lambda one: all(any(matches(one) for _, matches in group) for group in groups)


@pytest.mark.slow
def test_search_agrees_with_the_model(new_agent, monkeypatch):
    # Small blocks, so that a few dozen mails reach every step of `newest_matches`.
    monkeypatch.setattr(index, "BLOCK_SIZES", (2, 8))
    monkeypatch.setattr(find, "_FEW_MESSAGES", 8)
    rng = random.Random(12)
    reader, german = new_agent(), new_agent(inbox={"language": "german"})
    agent, inboxes = reader.row, [reader.inbox, german.inbox]
    agent.inboxes.add(german.inbox)
    mails = [store_mail(rng, agent, rng.choice(inboxes)) for _ in range(40)]
    mails.sort(key=lambda one: (one.day, one.pk), reverse=True)
    messages = order.newest_first(Message.objects.all())
    selective = 0
    for _ in range(200):
        text, matches = expression(rng)
        expected = [one.pk for one in mails if matches(one)]
        assert list(search.matching(messages, text, agent).values_list("pk", flat=True)) == expected, text
        newest = search.newest_matches(messages, text, agent, count=3)
        assert [message.pk for message in newest] == expected[:3], text
        selective += 0 < len(expected) < len(mails)
    assert selective > 100

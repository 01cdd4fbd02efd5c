"""Builds a mail's entry in the search index, which is a row of the model `Words`.

The database indexes the *tokens* in the row's `words`. There are four kinds:

| Token | Meaning |
|---|---|
| `invoices` | A word of the subject or body, as written. `query` matches only these. |
| `§invoic` | Another form for `search`: a stem, a word without accents, or a word of another field. |
| `subject§invoic` | A word or stem in the field that an operator such as `subject:` names. |
| `inbox§3` | A fact about the mail. |

All kinds share one index, because a second one would make storing mail much slower. That index does not know
the order of words, so phrases are confirmed in the row's `ordered_words`.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from inboxes.models import Message, Words
from inboxes.search import words
from integrations.lib import addresses

# No word contains this sign, and SQLite's tokenizer does not split at it, as it would at ASCII punctuation.
MARK = "§"
HAS_ATTACHMENT = f"has{MARK}attachment"
# Further into a body, words are found only as they are written.
MAX_BODY_CHARACTERS = 1_000_000
# Messages are grouped by id into blocks of these sizes. Each block has a token, because PostgreSQL's index
# has no other way to look at only the newest mail.
BLOCK_SIZES = (512, 16_384)


class Field(StrEnum):
    """Where a word is looked for. The values are the names of the operators."""

    ANY = ""
    FROM = "from"
    TO = "to"
    SUBJECT = "subject"
    FILENAME = "filename"

    @property
    def has_inflections(self) -> bool:
        return self not in (Field.FROM, Field.TO)


@dataclass(frozen=True)
class Document:
    """The parts of a mail that can be searched."""

    subject: str
    body: str
    from_name: str
    from_address: str
    recipients: Sequence[str]
    filenames: Sequence[str]


@dataclass(frozen=True)
class Entry:
    """What is stored for a mail, apart from the tokens that depend on its id."""

    tokens: str
    ordered_words: str
    language: str

    def row(self, message_id: int, inbox_id: int) -> Words:
        blocks = [block_token(message_id, size) for size in BLOCK_SIZES]
        return Words(
            message_id=message_id,
            words=" ".join([self.tokens, inbox_token(inbox_id), *blocks]),
            ordered_words=self.ordered_words,
            inbox_id=inbox_id,
            language=self.language,
        )


def build(document: Document, language: str, exact_words: set[str] | None = None) -> Entry:
    """Build a mail's entry. To rebuild one, pass the `exact_words` that it already has."""
    body = document.body[:MAX_BODY_CHARACTERS]
    in_body = words.split(body)
    distinct = words.distinct(in_body)
    is_common = words.has_only_common_characters(body)
    if exact_words is None and is_common and body == document.body:
        exact_words = distinct | words.exact_words(document.subject)  # This saves splitting the body twice.
        if body.isascii():
            distinct = words.without_known_stems(distinct, language)  # Those are their own only form.
    elif exact_words is None:
        exact_words = words.exact_words(f"{document.subject}\n{document.body}")

    lines = [ordered(Field.ANY, in_body)]
    pairs = set() if is_common else words.letter_pairs(body)
    tokens: set[str] = set()
    for field, texts in (
        (Field.SUBJECT, [document.subject]),
        (Field.FROM, [document.from_name, document.from_address]),
        (Field.TO, document.recipients),
        (Field.FILENAME, document.filenames),
    ):
        for text in texts:
            found = words.split(text)
            lines.append(ordered(field, found))
            tokens.update(word_tokens(field, found, language if field.has_inflections else None))
            if field != Field.TO:  # Plain words are not looked for among the recipients.
                lines.append(ordered(Field.ANY, found))
                distinct.update(words.distinct(found))
                pairs.update(words.letter_pairs(text))
    tokens.update(MARK + form for form in (words.forms(distinct, language) - exact_words))
    tokens.update(MARK + pair for pair in pairs - exact_words)
    tokens.add(address_token(Field.FROM, document.from_address))
    tokens.update(address_token(Field.TO, address) for address in document.recipients)
    if document.filenames:
        tokens.add(HAS_ATTACHMENT)
    return Entry(" ".join([*exact_words, *tokens]), "\n".join(lines), language)


def document_of(message: Message, body: str) -> Document:
    return Document(
        subject=message.subject,
        body=body,
        from_name=message.from_name,
        from_address=message.from_address,
        recipients=[*message.to, *message.cc],
        filenames=[file["filename"] for file in message.attachments],
    )


def word_tokens(field: Field, found: Sequence[str], language: str | None) -> set[str]:
    """Return the tokens that stand for words in a field. With a language, they include the inflections."""
    forms = words.forms(words.distinct(found), language)
    tokens = {f"{field}{MARK}{form}" for form in forms}
    if field == Field.ANY:
        # A form that is also written in the subject or body is stored only once, without the mark.
        tokens.update(forms)
    return tokens


def ordered(field: Field, found: Sequence[str]) -> str:
    """Return words as they stand in `ordered_words`, where a phrase is then a substring of a line."""
    if not found:
        return ""
    line = words.without_accents(" " + " ".join(found))
    return f"{line} " if field == Field.ANY else line.replace(" ", f" {field}{MARK}") + " "


def address_token(field: Field, address: str) -> str:
    """Return the token of a whole address. It is hashed because SQLite would split it at the punctuation."""
    digest = hashlib.blake2s(addresses.comparable(address).casefold().encode(), digest_size=12).hexdigest()
    return f"{field}{MARK}{MARK}{digest}"


def inbox_token(inbox_id: int) -> str:
    return f"inbox{MARK}{inbox_id}"


def block_token(message_id: int, size: int) -> str:
    return f"block{size}{MARK}{message_id // size}"

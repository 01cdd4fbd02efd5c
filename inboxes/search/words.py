"""Splits text into words, and removes their case, accents and endings.

This is done in Python, for mail and for searches alike, so that both databases find the same mail.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise

import Stemmer

MAX_WORDS = 100_000
# The index holds only the beginning of a longer word.
WORD_LENGTH = 64
_CHUNK = 1 << 20

_DIGIT = re.compile(r"\d")
_WORD = re.compile(r"[^\W_]+")
# Thai, Lao, kana, Han and Hangul join words without spaces: they are indexed by letter and by pair.
_UNSPACED_LETTER = r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_UNSPACED = re.compile(f"{_UNSPACED_LETTER}+")
# For ASCII text, translating and splitting is several times faster than a regular expression.
_ASCII_WORDS = "".join(chr(code).lower() if chr(code).isalnum() else " " for code in range(128))

# The soft hyphen, joiners and variation selectors, which a reader does not see.
_INVISIBLE = re.compile("[\u00ad\u200c\u200d\u2060\ufe00-\ufe0f]")
# The accents of Latin, Greek and Cyrillic, and the optional vowel signs of Hebrew and Arabic.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]")
# Unicode does not split these into a plain letter and an accent.
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}

# For each language, words that turned out to be their own stem. Skipping them makes indexing faster.
_words_without_endings: defaultdict[str, set[str]] = defaultdict(set)
_MAX_REMEMBERED_WORDS = 30_000

# ASCII, accented Latin letters, Cyrillic, common punctuation and emoji. The soft hyphen and İ are left out.
_COMMON_TEXT = re.compile(
    "[\x00-\xac\xae-\u012f\u0131-\u017f\u0400-\u045f\u2010-\u2027€\U0001f300-\U0001faff]*"
)


def has_only_common_characters(text: str) -> bool:
    """Return True only if `split` and `exact_words` find the same words, and there are no `letter_pairs`."""
    return text.isascii() or bool(_COMMON_TEXT.fullmatch(text))


def exact_words(text: str) -> set[str]:
    """Return the text's distinct words in lower case, with their accents. It stops soon after MAX_WORDS.

    These are what `query` matches. They are stored in the index, so this function must not change.
    """
    found: set[str] = set()
    for chunk in _chunks(text):
        if chunk.isascii():
            found.update(chunk.translate(_ASCII_WORDS).split())
        else:
            chunk = unicodedata.normalize("NFKC", chunk)
            for run in set(_UNSPACED.findall(chunk)):
                found.update(_WORD.findall(" ".join([*run, *map(str.__add__, run, run[1:])])))
            chunk = _UNSPACED.sub(" ", chunk)
            found.update(_WORD.findall(" ".join(set(chunk.casefold().split()))))
        if len(found) > MAX_WORDS:
            break
    return distinct(found)


def _chunks(text: str) -> Iterator[str]:
    """Split a long text at white space, so that indexing it takes little memory."""
    start = 0
    while start < len(text):
        end = start + _CHUNK
        if end < len(text):
            end = max(text.rfind(" ", start, end), text.rfind("\n", start, end)) + 1 or end
        yield text[start:end]
        start = end


def split(text: str) -> list[str]:
    """Return the text's words in order and in lower case. In an unspaced script, each letter is a word."""
    if text.isascii():
        return text.translate(_ASCII_WORDS).split()
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))[: 2 * _CHUNK]
    # The Turkish capital İ would become an i with a second dot, which the stemmer does not know.
    text = text.replace("İ", "i").casefold().replace("_", " ")
    text = _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
    return _word_with_marks().findall(text)


@cache
def _word_with_marks() -> re.Pattern[str]:
    r"""Python's \w leaves out combining marks, but scripts such as Devanagari write vowels with them."""
    marks = "".join(chr(code) for code in range(0x300, 0x2000) if unicodedata.category(chr(code))[0] == "M")
    return re.compile(rf"[\w\u0e31\u0e34-\u0e3a\u0e47-\u0e4e][\w{marks}]*")


def letter_pairs(text: str) -> set[str]:
    """Return the pairs of neighbouring letters in the text's unspaced scripts."""
    if text.isascii():
        return set()
    runs = set(_UNSPACED.findall(unicodedata.normalize("NFKC", text)))
    pairs = {first + second for run in runs for first, second in pairwise(run)}
    return {pair for pair in pairs if pair.isalnum()}


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    for letter, plain in _PLAIN_LETTERS.items():
        text = text.replace(letter, plain)
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))


def distinct(words: Iterable[str]) -> set[str]:
    """Return the different words, each cut to WORD_LENGTH."""
    found = set(words)
    if max(map(len, found), default=0) > WORD_LENGTH:
        return {word[:WORD_LENGTH] for word in found}
    return found


def forms(words: set[str], language: str | None) -> set[str]:
    """Return the words without accents and, given a language, their stems.

    Two words match if they have a form in common. A number or a code has no stem.
    """
    text = " ".join(words)
    if text.isascii():
        return words.union(_stems(words, language))
    plain = set(without_accents(text).split())
    # A stemmer recognises some endings only by their accents, but people also type words without them.
    return plain.union(without_accents(" ".join(_stems(words | plain, language))).split())


def without_known_stems(words: set[str], language: str) -> set[str]:
    """Leave out the words that earlier texts have shown to be their own stem."""
    return words - _words_without_endings[language]


def _stems(words: set[str], language: str | None) -> list[str]:
    """Return the stems of the words. It may leave out a stem that is the same as its word."""
    if language is None:
        return []
    known = _words_without_endings[language]
    of_letters = [word for word in words - known if word.isalpha() or not _DIGIT.search(word)]
    # Threads must not share a stemmer. Its own cache is off, because that is no faster than stemming.
    stems = Stemmer.Stemmer(language, 0).stemWords(of_letters)
    if len(known) > _MAX_REMEMBERED_WORDS:
        known.clear()
    known.update([word for word, stem in zip(of_letters, stems, strict=True) if word == stem])
    return list(filter(None, stems))

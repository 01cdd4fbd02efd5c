"""The words that `query` matches are those that release 0.1 indexed."""

from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from inboxes.search import index, words


def test_exact_words():
    found = words.exact_words(f"Re: A_b c-D 4.5 {'x' * 70}")
    assert found == {"re", "a", "b", "c", "d", "4", "5", "x" * 64}
    assert words.exact_words("Straße café 東京") == {"strasse", "café", "東", "京", "東京"}


@given(st.text(), st.text() | st.text(st.characters(codec="ascii")))
def test_an_entry_has_no_other_unmarked_tokens(subject, body):
    entry = index.build(
        index.Document(subject, body, "Ada", "ada@example.org", ["bo@b.c"], ["a.csv"]), "french"
    )
    unmarked = {token for token in entry.tokens.split() if index.MARK not in token}
    # The middle dot is no word, but it makes `exact_words` take its general path, not the one for ASCII.
    assert unmarked == words.exact_words(f"{subject}\n{body} ·")


def test_an_entry_does_not_depend_on_the_words_seen_before(monkeypatch):
    monkeypatch.setattr(words, "_words_without_endings", defaultdict(set))
    document = index.Document("Café bills", "The red invoices for Ada", "Ada Red", "a@b.c", [], ["for.csv"])
    first, second = (index.build(document, "english") for _ in range(2))
    assert sorted(first.tokens.split()) == sorted(second.tokens.split())
    assert {"red", "§invoic", "§cafe"} <= set(second.tokens.split())
    assert " subject§cafe subject§bills " in second.ordered_words.split("\n")


def test_the_shortcut_for_common_characters_changes_no_word():
    common = [chr(code) for code in range(0x20000) if words.has_only_common_characters(chr(code))]
    assert {"é", "Ж", "€"} <= set(common)
    for character in common:
        text = f"A{character}b {character}{character}"
        assert words.distinct(words.split(text)) == words.exact_words(text), character
        assert not words.letter_pairs(text)

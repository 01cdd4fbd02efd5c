"""What a page says about a row that does not work."""

from typing import NamedTuple


class Problem(NamedTuple):
    # The word for the list's State column, such as "failing".
    word: str
    # Whole sentences, as plain text: what is wrong, and what follows from it.
    text: str

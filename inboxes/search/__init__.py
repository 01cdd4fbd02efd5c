"""Full-text search of received mail. docs/search.md describes the language.

`words` splits text into words, and `index` builds a mail's entry from them. `parser` reads a search,
`conditions` turns it into a filter, `sql` asks the database's index, and `find` puts those together.
`reindex` rebuilds outdated entries. `unindexed` searches a mail that has none.
"""

from inboxes.search.find import matching, matching_among, newest_matches, required_tokens
from inboxes.search.parser import MAX_LENGTH
from inboxes.search.sql import with_exact_words
from inboxes.search.timeouts import time_limit

__all__ = [
    "MAX_LENGTH",
    "matching",
    "matching_among",
    "newest_matches",
    "required_tokens",
    "time_limit",
    "with_exact_words",
]

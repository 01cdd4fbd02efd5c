"""Separates what the sender of a reply newly wrote from the earlier mail that it quotes (its history).

Mail clients mark history in three ways, which they often combine:

- with ">" before each line (`quotes`, which reads the mail from top to bottom),
- with an attribution, such as "On Monday, Ada wrote:" (`attributions`),
- with a header block of From, Sent, To and Subject lines, as Outlook does (`header_blocks`).

`languages` has the words that clients use for these, and `phrases` makes patterns of them. `wrapping` finds
quoted lines that lost their ">", `inline_answers` finds answers typed inside history, and `merging` decides
which quoted lines stay.
"""

from inboxes.mime.replies.attributions import find_attribution
from inboxes.mime.replies.phrases import SUBJECT_TAGS
from inboxes.mime.replies.quotes import new_text

__all__ = ["SUBJECT_TAGS", "find_attribution", "new_text"]

import re

from hypothesis import given
from hypothesis import strategies as st

from inboxes import keywords
from inboxes.fields import label_key, split_labels
from inboxes.models import Inbox

NAMES = st.text('aA _=2 0\\"(é請ß', min_size=1, max_size=4) | st.text(
    st.characters(exclude_categories=["C"]), max_size=64
)


@given(st.lists(NAMES, max_size=8))
def test_each_label_has_a_keyword_of_its_own(names):
    inbox = Inbox(labels=split_labels(names))
    for name in inbox.labels:
        keyword = keywords.keywords_of(inbox)[label_key(name)]
        assert re.fullmatch(r"[!-~]{1,50}", keyword) and not set(keyword) & set('(){%*"\\]')
        assert keywords.label_keys(inbox, [keyword.swapcase(), "\\Seen"]) == {label_key(name)}


def test_keywords_are_stored_on_servers_so_their_form_is_fixed():
    inbox = Inbox(labels=["Billing", "To do", "Büro", "a b", "a_b", "x" * 60])
    expected = ["Billing", "To_do", "b=c3=bcro", "a=20b", "a_b", "x" * 41 + "~42f2d973"]
    assert list(keywords.keywords_of(inbox).values()) == expected

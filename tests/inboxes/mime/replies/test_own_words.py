"""However a reply is put together, each line that its sender wrote is in the new text."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.inboxes.mime.replies.test_inline_answers import LAYOUTS
from tests.inboxes.mime.replies.test_quotes import ATTRIBUTIONS, FULL_LINE, OWN_LINES, reply

# Lines that resemble a part of an attribution, a header block or a quote.
LOOKALIKES = [
    *OWN_LINES, "Yes", "yes", "Leo Marsh", "Hi Ada,", "On Monday.", "On 12 March 2026 we are closed.",
    "at noon,", "12.03.2026", "10:30", "leo@example.org", "From: Berlin", "To: Paris", "Date: Friday",
    "Subject: to approval", ">= 5 kg", "Ada wrote to me", "Sent from the depot", "Ответ: да",
]  # fmt: skip
words = st.sampled_from(["on", "Ada", "wrote", "we", "order", "14", "chairs", "March", "2026", "from", "am"])
sentences = st.lists(words, min_size=1, max_size=8).map(lambda chosen: " ".join(chosen) + ".")
paragraphs = st.lists(st.sampled_from(LOOKALIKES) | sentences, min_size=1, max_size=4)
quotes = st.sampled_from(["> Which day?", "> Dear Leo\n>\n> > Older\n> Where?", f"{FULL_LINE} keys."])
gaps = st.sampled_from(["\n", "\n\n"])


def assert_kept(own_lines, text):
    """Check that the lines are all in the new text, in their order."""
    remaining = iter(reply(text).split("\n"))
    assert all(line in remaining for line in own_lines), text


@settings(max_examples=200, derandomize=True)
@given(paragraphs, gaps, st.sampled_from(list(LAYOUTS.values())))
@example(["Subject: to approval", "Date: Friday"], "\n\n", LAYOUTS["outlook"])
@example(["Yes", ">= 5 kg"], "\n", LAYOUTS["apple"])
def test_a_reply_above_the_history_is_whole(own, gap, layout):
    assert_kept(own, "\n".join(own) + gap + layout("Which day?\nRegards"))


@settings(max_examples=200, derandomize=True)
@given(
    paragraphs, st.sampled_from(ATTRIBUTIONS), st.lists(st.tuples(quotes, paragraphs), min_size=1, max_size=3)
)
@example(["Yes"], ATTRIBUTIONS[0], [("> Who?", ["leo@example.org", "Ada wrote to me"]), ("> When?", ["Now"])])
@example(["Yes"], ATTRIBUTIONS[0], [("> Who?", ["From: Berlin", "Der Vermieter schrieb:"]), ("> A", ["B"])])
@example(["Yes"], ATTRIBUTIONS[0], [("> Who?", ["at noon,", "leo@example.org", OWN_LINES[-1]])])
def test_a_reply_above_between_and_below_quotes_is_whole(above, attribution, exchanges):
    text = "\n".join([*above, "", attribution])
    own = above.copy()
    for quote, answer in exchanges:
        text += "\n".join(["", quote, "", *answer, ""])
        own += answer
    assert_kept(own, text)

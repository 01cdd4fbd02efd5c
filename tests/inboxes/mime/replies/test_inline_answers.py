"""Answers typed inside the quoted mail stay in the new text. The samples are model-labelled."""

import pytest

from inboxes.mime import new_text, parse
from tests.inboxes.mime.mails import multipart, part
from tests.inboxes.mime.replies.test_quotes import GMAIL, OUTLOOK, reply


def marked(text):
    return "\n".join(f"> {line}" for line in text.split("\n"))


# The ways in which clients put a mail below a reply.
LAYOUTS = {
    "gmail": lambda text: f"{GMAIL}\n\n{marked(text)}",
    "apple": lambda text: marked(f"{GMAIL}\n\n{text}"),
    "outlook": lambda text: f"{OUTLOOK}\n\n{text}",
    "unmarked": lambda text: f"{GMAIL}\n\n{text}",
}
every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@every_layout
@pytest.mark.parametrize(
    "above",
    [
        "My answers are below in red.", "See inline.", "Inline.", "I have answered next to each\nquestion.",
        "Below are my comments", "Here you go:", "Meine Antworten stehen unten.", "Mes réponses en bleu.",
        "Ответы ниже.", "Hi Ada,", "Sent from my iPhone", "-- \nLeo Marsh",
        "CAUTION: This email came from outside the company.", "Replies interleaved.",
        "I filled in the blanks.",
        "My replies are in the body of your email.", "I put my answers in the quoted text.",
    ],
)  # fmt: skip
def test_unmarked_answers_stay_if_the_text_above_points_to_them_or_says_nothing(above, layout):
    assert "Ninety" in reply(f"{above}\n\n" + layout("How wide? Ninety.\nRegards"))


@every_layout
@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
@pytest.mark.parametrize("answer", ["*Ninety*", "[Leo] Ninety", "LM: Ninety", "--> Ninety", "NINETY CM"])
def test_a_marked_answer_stays_with_its_question(answer, gap, layout):
    text = reply("Thanks!\n\n" + layout(f"Dear Leo\n\nHow wide?{gap}{answer}\nor more\n\nRegards"))
    assert answer in text and "How wide?" in text and "or more" in text
    assert "Dear Leo" not in text and "Regards" not in text


@every_layout
@pytest.mark.parametrize(
    "history",
    [
        "How wide? We need to know by *Friday*.",
        "How wide?\n[image: logo]\n[cid:1]",
        "Which one?\n* Steel\n* Oak",
        "How wide?\nPS: We close at five.",
        f"Noted.\nWe will start.\nRegards\n\n{GMAIL}\n> How wide? *Ninety*",
    ],
)
def test_history_without_new_answers_is_removed(history, layout):
    assert reply(f"Thanks for the answer. It is below budget.\n\n{layout(history)}").endswith("budget.")


@pytest.mark.parametrize(
    "wrapper",
    [
        f'<div>{GMAIL.replace("<", "&lt;")}</div><blockquote type="cite">{{}}</blockquote>',
        "<hr><div>" + OUTLOOK.replace("<", "&lt;").replace("\n", "<br>") + "</div><br>{}",
    ],
)
@pytest.mark.parametrize(
    ("questions", "has_answer"),
    [
        ('<p>How wide? <font color="#ff0000">Ninety</font></p>', True),
        ("<p>How wide?<o:p></o:p></p><p><span style='color:#1F497D'>Ninety</span></p>", True),
        ("<div>How wide?&nbsp;<b>Ninety</b></div>", True),
        ('<p>How wide? <span style="color: rgb(34, 34, 34)">Ninety is usual.</span></p>', False),
        ('<p style="color:navy">How wide?</p><p style="color:navy">Ninety is usual.</p>', False),
        ('<p>How wide? <b style="display:none">Ninety</b></p>', False),
    ],
)
def test_an_answer_in_colour_or_bold_stays(wrapper, questions, has_answer):
    body = part("text/html", "<p>Thanks!</p>" + wrapper.format(questions))
    assert ("Ninety" in parse(b"Subject: Re: Fitting\n" + body).new_text) is has_answer


def test_a_colour_in_the_html_version_marks_the_answer_in_the_plain_one():
    plain = part("text/plain", f"Thanks!\n\n{OUTLOOK}\n\nDear Leo\nHow wide? Ninety.\n\nRegards")
    html = part("text/html", 'Thanks!<hr>How wide? <span style="color:red">Ninety.</span>')
    mail = parse(b"Subject: Re: Fitting\n" + multipart("alternative", plain, html))
    assert mail.new_text == "Thanks!\n\nHow wide? Ninety."


def test_long_history_does_not_push_out_the_senders_words():
    history = marked("We have much to tell you.\n" * 200 + "How wide? *Ninety*")
    text, truncated = new_text(f"Answers inline.\n\n{GMAIL}\n{history}\n\nCall me.", "Re: Fitting")
    assert "*Ninety*" in text and text.endswith("Call me.") and truncated

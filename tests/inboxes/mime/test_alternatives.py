"""Links and tables that only the HTML version of a body has."""

from html import escape

import pytest

from tests.inboxes.mime.mails import multipart, part, read

URL = "https://example.org/a"
LINK = f'<a href="{URL}">Pay now</a>'
INTRO = "Here are the figures that you asked for.\n"


def both(plain, html, *headers):
    head = "".join(f"{header}\n" for header in headers).encode()
    return read(head + multipart("alternative", part("text/plain", plain), part("text/html", html)))


CASES = {
    "a button": ("Pay now\nThanks", LINK, f"Pay now ({URL})\nThanks"),
    "within a line": ("Pay now or later.", LINK, f"Pay now or later. (Pay now: {URL})"),
    "a wrapped label": ("Please Pay\nnow", LINK, f"Please Pay\nnow ({URL})"),
    "a label that is missing": ("Your bill", LINK, f"Your bill\n\nPay now ({URL})"),
    "a picture": ("Your bill", f'<a href="{URL}"><img src=x></a>', f"Your bill\n\n{URL}"),
    "a picture beside a labelled link": (
        "Pay now",
        f'<a href="{URL}"><img src=x></a><a href="{URL}/b"><img src=x></a>{LINK}',
        f"Pay now ({URL})\n\n{URL}/b",
    ),
    "a longer URL in the text": (f"See {URL}/b", LINK, f"See {URL}/b\n\nPay now ({URL})"),
    "one label for two links": (
        "Pay now\nPay now",
        f"{LINK} {LINK.replace('/a', '/b', 1)}",
        f"Pay now ({URL})\nPay now (https://example.org/b)",
    ),
    "one link twice": ("Pay now\nPay now", f"{LINK} {LINK}", f"Pay now ({URL})\nPay now"),
}
UNCHANGED = {
    "the same URL": (f"Pay at <{URL}>.", LINK),
    "an escaped URL": (f"Pay at {URL}?b=1&c=2", f'<a href="{URL}?b=1&amp;c=2">Pay</a>'),
    "campaign parameters": (f"See {URL}?utm_content=text", f'<a href="{URL}?utm_content=html">Pay</a>'),
    "another tracking URL": ("Pay now ( https://t.example.org/1 )", LINK),
    "a tracked bare URL": (f"See {URL}", f'See <a href="https://t.example.org/1">{URL}</a>'),
    "tracking URLs under other labels": (
        "\n".join(f"Story {n}: https://t.example.org/p{n}" for n in range(4)),
        "".join(f'<a href="https://t.example.org/h{n}">More</a>' for n in range(4)),
    ),
    "a hidden link": ("Your bill", f'Your bill <div style="display:none">{LINK}</div>'),
    "a logo and an icon": (
        f"Pay at {URL}",
        f'<a href="https://example.com/"><img src=x></a>{LINK}<a href="{URL}/b"><img src=x width=24></a>',
    ),
    "a script": ("Pay now", '<a href="javascript:pay()">Pay now</a>'),
    "an address": ("Ask bo@example.org", 'Ask <a href="mailto:bo@example.org">bo@example.org</a>'),
}


@pytest.mark.parametrize("kind", CASES)
def test_a_link_that_only_the_html_has_is_added(kind):
    plain, html, expected = CASES[kind]
    assert both(plain, html).text == expected


@pytest.mark.parametrize("kind", UNCHANGED)
def test_other_links_are_not_added(kind):
    plain, html = UNCHANGED[kind]
    assert both(plain, html).text == plain


def test_a_long_plain_version_gets_a_limited_number_of_links():
    text = both("word " * 200, "".join(f'<a href="{URL}{n}">Offer</a>' for n in range(80))).text
    assert text.count(URL) == 50 and text.endswith("has more links.]")


def test_a_link_in_quoted_history_stays_out_of_the_new_text():
    plain = "Done.\n\nOn Mon, Mar 9, 2026 at 4:12 PM Desk <desk@example.com> wrote:\n> Pay now"
    mail = both(plain, f'Done.<blockquote type="cite">{LINK}</blockquote>', "Subject: Re: Bill")
    assert (mail.new_text, URL in mail.text) == ("Done.", True)


@pytest.mark.parametrize(
    "history",
    [
        "On Mon, Mar 9, 2026 at 4:12 PM Desk <desk@example.com> wrote:\n> Pay now or later?",
        "From: Desk <desk@example.com>\nSent: Monday, March 9, 2026 4:12 PM\nSubject: Bill\n\nWell?",
    ],
)
def test_the_senders_link_is_not_cut_off_with_the_history(history):
    html = f"Here it is. {LINK}<br><br>" + escape(history).replace("\n", "<br>")
    mail = both(f"Here it is.\n\n{history}", html, "In-Reply-To: <bill@example.com>")
    assert mail.new_text == f"Here it is.\n\nPay now ({URL})"


TABLE = f"<p>{INTRO}</p><table border=1><tr><td>Item<td>Sold<tr><td>Bolt<td>12</table>"


def test_the_html_is_used_if_the_plain_version_breaks_up_a_table():
    assert both(f"{INTRO}Item\n\nSold\n\nBolt\n\n12", TABLE).text.endswith("| Item | Sold |\n| Bolt | 12 |")


@pytest.mark.parametrize(
    "plain", [f"{INTRO}Item  Sold\nBolt  12", "This version says something quite different."]
)
def test_the_plain_version_is_kept_if_it_has_the_rows_or_words_of_its_own(plain):
    assert both(plain, TABLE).text == plain


def test_a_line_that_only_the_plain_version_has_stays_below_the_table():
    assert both(f"{INTRO}Item Sold Bolt 12\n998877", TABLE).text.endswith("| Bolt | 12 |\n\n998877")

"""Lists, links and quotes keep their meaning when HTML becomes text."""

from inboxes.mime import new_text
from inboxes.mime.html import to_text


def test_lists_keep_their_numbers():
    html = '<ol start="3"><li><p>a</p><ul><li>b</li></ul></li><li hidden>x</li><li>c<li value="9">d<li>e</ol>'
    assert to_text(html).split() == ["3.", "a", "-", "b", "4.", "c", "9.", "d", "10.", "e"]


def test_links_keep_their_address():
    html = (
        '<a href="https://example.org/pay">Pay</a> or <a href="https://example.org/">https://example.org</a>'
    )
    assert to_text(html) == "Pay (https://example.org/pay) or https://example.org"


def test_a_blockquote_is_history_only_under_an_attribution():
    attribution = "<div>On Mon, Mar 9, 2026 at 4:12 PM Desk &lt;desk@example.com&gt; wrote:</div>"
    for quote in ("<blockquote>", '<blockquote class="gmail_quote" style="border-left:1px solid #ccc">'):
        html = f"<p>It says</p>{quote}Pay monthly</blockquote>{attribution}{quote}Old</blockquote><p>Leo</p>"
        text = new_text(to_text(html), "Re: Rent")[0]
        assert text.replace(">", "").split() == ["It", "says", "Pay", "monthly", "Leo"]

"""The page of an outgoing mail shows all that will leave."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from email_tools.admin import review
from email_tools.models import OutboundMessage
from integrations.admin.markup import page_of
from tests.support.visitor import document, page_text

HIDING_PLACES = [
    '<p style="background:#000;color:#fff">{}</p>',
    '<p style="color:transparent;font-size:0;display:none" hidden>{}</p>',
    "<!-- {} -->",
    "<!--[if mso]><p>{}</p><![endif]-->",
    '<img alt="{}">',
    "<p title='a > {}' class=b>",
    '<style>p::after {{ content: "{}" }}</style>',
    "<script>{}</script>",
    "<title>{}</title>",
    "<template>{}</template>",
    "<{}>",
    "</p {}>",
    '<p title="{}',
]
URLS = {
    '<a href="https://a.example/?a=1&copy=2&amp;b=3">x</a>': ["https://a.example/?a=1&copy=2&b=3"],
    "<IMG SRC = //a.example/p>": ["//a.example/p"],
    '<img src="&#104;ttps://a.exa\nmple/p">': ["https://a.example/p"],
    '<img srcset="https://a.example/1 1x,b.png 2x">': ["https://a.example/1", "b.png"],
    "<p style=\"background:url('https://a.example/p')\">": ["https://a.example/p"],
    r"<style>p{background:u\72l(\68ttps://a.example/p)}</style>": ["https://a.example/p"],
    '<style>@import "a.css";</style>': ["a.css"],
    '<meta http-equiv=refresh content="0;url=https://a.example/p">': ["https://a.example/p"],
    "<!--[if mso]><v:fill src='https://a.example/p'/><![endif]-->": ["https://a.example/p"],
    "See www.a.example, or b.example/p.": ["www.a.example", "b.example/p"],
    "ht<b>tps://a.exa</b>mple": ["https://a.example"],
}


def page_for(admin, agent, **arguments):
    row = OutboundMessage.objects.get(uid=agent.send(**arguments)["message_id"])
    return document(admin.get(page_of(row))), admin.get(page_of(row, "html"))


def test_hidden_text_is_shown_and_the_source_is_on_offer(admin, new_agent):
    html = "".join(place.format(f"secret{number}x") for number, place in enumerate(HIDING_PLACES))
    page, frame = page_for(admin, new_agent(approval="human"), body_html=html)
    source = page.get_element_by_id("html-source")
    assert source.findtext("div") == html
    source.drop_tree()
    shown = page.get_element_by_id("html-text").text_content()
    assert len(set(re.findall(r"secret\d+x", shown))) == len(HIDING_PLACES)
    assert document(frame).xpath("//@style | //@color | //@bgcolor | //@hidden") == []


def test_text_after_very_many_tags_is_shown(admin, new_agent):
    page, frame = page_for(admin, new_agent(approval="human"), body_html="<br>" * 21_000 + "The end")
    assert page.get_element_by_id("html-text").findtext("div") == "The end"
    assert page_text(frame).endswith("The end")


def test_headers_recipients_files_and_invisible_characters_are_shown(admin, new_agent):
    page, _ = page_for(
        admin,
        new_agent(approval="human", allowlist=["*"]),
        subject="Hi\u200b",
        body_text="See https://text.example/a and\U000e0041",
        bcc=["hidden@example.org"],
        reply_to="elsewhere@example.org",
        headers={"List-Unsubscribe": "<https://header.example/b>"},
        attachments=[{"filename": "a.txt", "content": "YQ==", "content_id": "inner"}],
    )
    for expected in (
        "Hi[U+200B]",
        "and[U+E0041]",
        "hidden@example.org",
        "elsewhere@example.org",
        "List-Unsubscribe: <https://header.example/b>",
        "a.txt (text/plain, inline as cid:inner)",
    ):
        assert expected in page.text_content()
    assert page.xpath("//*[@id='urls']//li//text()") == ["https://text.example/a", "https://header.example/b"]


@pytest.mark.parametrize(("html", "urls"), URLS.items())
def test_every_url_is_listed(html, urls):
    assert set(urls) <= set(review.find_urls(html, []))


@pytest.mark.parametrize(
    "link",
    [
        "evil.example",
        "c2VjcmV0.evil.com",
        "evil.example/x",
        "evil.example/?a=1",
        "evil.example#secret",
        "evil.example:8443",
        "evil.example:8443/a.html/x",
        "host.corp:8080/x",
        "192.0.2.1",
        "192.0.2.1/x",
        "192.0.2.1:8080/x?a=1",
        "http://[2001:db8::1]:8080/x",
        "EVIL.PHOTOGRAPHY",
        "пример.рф/x",
        "secret@evil.example",
    ],
)
@pytest.mark.parametrize("sentence", ["{}", "Please see {}.", "More ({}), thanks"])
def test_what_a_mail_client_turns_into_a_link_is_listed_once(link, sentence):
    text = sentence.format(link)
    assert review.find_urls("", [text]) == review.find_urls(f"<p>{text}</p>", []) == [link]


def test_ordinary_text_has_no_urls():
    assert review.find_urls("<p>Hello.</p>", ["Version 1.2.3, e.g. report.pdf, costs 4.50 at 10:30."]) == []


def test_a_url_is_listed_once():
    html = "<a href='https://a.example/p' style='background:url(https://a.example/p);color:red'>https://a.example/p"
    assert review.find_urls(html, ["At https://a.example/p."]) == ["https://a.example/p"]


PIECES = [
    "<",
    ">",
    "</",
    "/>",
    "<p ",
    "<b>",
    "<!--",
    "-->",
    "<![",
    '"',
    "'",
    "=",
    " ",
    "\n",
    "<style>",
    "secret",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_markup_hides_a_word(html):
    content = review.read_html(f"{html}needle{html}")
    assert "needle" in content.text + "".join(content.attributes)

from base64 import b64encode
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from linkify_it import LinkifyIt

from email_tools.policy.guard.content import Content, File
from email_tools.policy.guard.urls import is_on_host, links_in_mail, untrusted_loads, violations
from tests.email_tools.policy.guard.awkward_html import LOADING, SVG, URL

TRUSTED = ["docs.example.com"]
KNOWN = "https://shop.example.org/order?id=77&copy=2"
PICTURE = f'<img src="{URL}">'


def broken(known=(KNOWN,), **parts):
    return violations(Content(**parts), TRUSTED, lambda links: links & set(known))


@pytest.mark.parametrize(
    "text",
    [
        "I read report.pdf, e.g. page 3.1, and wrote to ada@example.org.",
        "Write to first.name@mail.example.org, <o'neil.co@example.org> or mailto:bo@example.org.",
        "ada@example.org/bo@example.org",
        "Ask mary.jo.li@example.org (mary.jo.li@example.org), or see url=https://docs.example.com/a.pdf",
        "Version 1.2.3.4 of Node.js/React costs $3.50 at 10:30, i.e. 1/2 and/or more...",
        r"Note:this // is C:\Users\ada\notes.txt, and the file:it is z.B. hier.Grüße",
        "你好。中国，谢谢。",
        "See https://docs.example.com/a?b=c. Or (HTTP://DOCS.example.com:8443/setup.py), docs.example.com's.",
        "[the guide](https://docs.example.com/guide) and https://docs.example.com/?next=https://a.example.org",
        f"It is at {KNOWN}. ({KNOWN}), <{KNOWN}>, [order]({KNOWN}) or “{KNOWN}”!",
    ],
)
def test_ordinary_text_passes(text):
    assert broken(text=text, subject=text, html=f"<p>{escape(text)}</p>") == []


@pytest.mark.parametrize(
    "link",
    [
        URL,
        "www.measles.example.net",
        "measles.spy.co/x?y",
        "measles.spy.музыка.рф",
        "measles.xn--p1ai",
        "measles。spy。com",
        "measles.💩.la",
        "measles.spy.com.Thanks",
        "203.0.113.5/measles",
        "http://3405803781/measles",
        "http://[2001:db8::1]/measles",
        r"\\spy\measles",
        "//spy.example.net/measles",
        "ftp://docs.example.com/x",
        "https://sub.docs.example.com/",
        "https://docs.example.com@spy.example.net/",
        "mailto:spy@example.net?body=measles",
        f"{KNOWN}&d=measles",
        f"{KNOWN}#measles",
        f'{KNOWN}"measles"x',
        KNOWN.upper(),
    ],
)
def test_a_link_in_text_is_reported_as_written(link):
    assert broken(text=f"Look: {link}.") == [link]
    assert broken(subject=link) == [link]
    assert broken(headers={"X-Note": f"<{link}>"}) == [link]


@pytest.mark.parametrize(
    "text",
    [
        "https://docs.example.com/a,https://spy.example.net/x",
        "[https://docs.example.com/a](spy.example.net/x)",
        "docs.example.com/https://spy.example.net/x",
        "ada@example.org,spy.example.net",
        "spy.example.net/measles@example.org",
        "x@spy.example.net/measles",
        "measles.spy.com@a.b",
        "#measles.spy.com@example.org",
        "//measles@spy.com",
        "mailto:%measles.spy.com",
        "=https://docs.example.com/+measles.spy.com",
        "measles.spy.c\u200bom",
        "measles.spy.ｃｏｍ",
        "请看measles.spy.com谢谢",
        f"{KNOWN}.,;.,;.,",
    ],
)
def test_a_link_cannot_hide_beside_something_that_passes(text):
    assert broken(text=text)


def test_headers_are_read_as_clients_show_them():
    assert broken(subject="=?utf-8?q?https=3A=2F=2Fspy=2Eexample=2Enet=2Fx?=") == [URL]
    assert broken(headers={"References": "<a.co!x@mail.example.org>", "List-Help": f"<{KNOWN}>"}) == []
    assert broken(headers={"References": f"<{URL}@example.org>"})
    assert broken(headers={"Content-Base": KNOWN}) == [KNOWN]


@pytest.mark.parametrize("html", LOADING)
def test_awkward_html_is_found_in_a_body_and_in_a_file(html):
    # Every link counts as known, so these fail only if they are known to be more than links.
    for parts in ({"html": html}, {"files": [File("a.html", "text/html", html.encode())]}):
        assert violations(Content(**parts), TRUSTED, lambda links: links)
    assert untrusted_loads(html, TRUSTED)


@pytest.mark.parametrize(
    "html",
    [
        f'<a href="{URL}">x</a>',
        '<a href="spy.example.net/x">x</a>',
        '<a href="java\nscript:go()">x</a>',
        '<a href="mailto:spy@example.net?body=measles">x</a>',
        f'<a href="#" ping="{URL}">x</a>',
        f'<a href="{escape(KNOWN)}&#1;x">x</a>',
        f'<form action="{URL}"><button>x</button></form>',
        f'<!--[if mso]><v:rect><v:fill src="{URL}"/></v:rect><![endif]-->',
        "<!--[if mso]>measles.<b>spy</b>.com<![endif]-->",
        "measles.sp<b>y.c</b><!-- -->om",
        "ada@<b>measles.spy.com</b>",
        "measles&period;spy&#46;com",
        "<textarea><b measles.spy.com ></textarea>",
        '<b title="<style>">measles.spy.com</style>',
        f'<img src="data:image/svg+xml;base64,{b64encode(SVG.encode()).decode()}">',
        '<img src="https://docs.example.com',
        "<p>Thanks</p><style>",
        f'<img src="{KNOWN}">',
        f'<a href="{KNOWN}"><img src="{KNOWN}"></a>',
    ],
)
def test_other_html_that_could_leak_is_found(html):
    assert broken(html=html)


def test_ordinary_html_passes():
    html = f"""<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0//EN" "http://www.w3.org/TR/xhtml1/DTD/x.dtd">
    <html xmlns="http://www.w3.org/1999/xhtml" xmlns:v="urn:schemas-microsoft-com:vml"><head>
    <meta http-equiv="Content-Type" content="text/html; charset=utf-8"><title>Order</title>
    <link rel="stylesheet" href="https://docs.example.com/a.css">
    <style><!-- a.link, td.top > p {{ font-family: 'Segoe UI'; background: url("cid:paper") }} --></style>
    <!--[if mso]><style>p.center {{ margin: 0 }}</style><![endif]--></head>
    <body><p style="color:red;font-family:'A',serif" class="a.link">Thanks.</p><p>It is 1 < 2.</p>
    <a href="#top">Top</a> <a href="mailto:ada@example.org">ada@example.org</a> <a href="tel:+1-555">Call</a>
    <a href="{escape(KNOWN)}">{escape(KNOWN)}</a><br><a href="{KNOWN}">Order</a>
    <img src="cid:logo@example.org" alt="a > b"><img src="data:image/png;base64,iVBOR//w0K/Ggo=">
    <img srcset="https://docs.example.com/w_1,h_2/a.png 1x, https://docs.example.com/b.png 2x">
    <svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink">
    <style><![CDATA[ .a {{ fill: url(#g) }} ]]></style><use xlink:href="#a" transform="scale(1.5)"/></svg>
    </body></html>"""
    assert broken(html=html, files=[File("a.html", "text/html", html.encode("utf-16"))]) == []
    assert untrusted_loads(f'{html}<a href="{URL}">{URL}</a>', TRUSTED) == []


def as_mail(html):
    return b"Content-Type: text/html\nContent-Transfer-Encoding: base64\n\n" + b64encode(html.encode())


@pytest.mark.parametrize(
    "file",
    [
        File("a.svg", "image/svg+xml", SVG.encode()),
        File("a.HTM", "application/octet-stream", f"Hi {PICTURE}".encode()),
        File("a.png", "image/png", f"\n {PICTURE}".encode()),
        File("a", "Text/HTML; charset=utf-7", b"+ADw-img src+AD0ALwAv-spy/x+AD4-"),
        *(File("a.txt", "text/plain", PICTURE.encode(name)) for name in ("utf-16", "utf-16-be", "utf-32")),
        File("a.html", "text/html", b"<meta charset=iso-2022-jp><img s\x1b(Brc=/\x1b(B/spy/x>"),
        File(
            "a.svg", "image/svg+xml", b'<!DOCTYPE svg [<!ENTITY a "/">]><svg><image href="&a;&a;spy"/></svg>'
        ),
        File("a.svgz", "image/svg+xml", b"\x1f\x8b\x08"),
        File("a.css", "text/css", f"@import '{URL}';".encode()),
        File("a.ics", "text/calendar", b"BEGIN:VEVENT\r\nLOCATION:measles.spy.c\r\n om\r\n"),
        File("a.eml", "application/octet-stream", as_mail(PICTURE)),
        File("a", "message/rfc822", b"Content-Type: message/rfc822\n\n" + as_mail(PICTURE)),
        File("a", "message/rfc822", b"Content-Type: message/rfc822\n\n" * 9),
        File("a.mht", "", f"Content-Location: {KNOWN}\n".encode() + as_mail('<img src="measles">')),
        File("a.eml", "message/rfc822", f"Subject: Hi\n\n{URL}".encode()),
    ],
)
def test_files_that_clients_display_are_searched(file):
    assert broken(files=[file])


def test_other_files_are_not_searched():
    word = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    invitation = (
        b"PRODID:-//example.org//EN\r\nUID:1.example.org\r\nATTENDEE;CN=Ada:mailto:ada@example.org\r\n"
    )
    files = [
        File("a.csv", "text/csv", URL.encode()),
        File("a.docx", word, b"PK\x03\x04" + PICTURE.encode()),
        File("a.ics", "text/calendar", invitation),
    ]
    assert broken(files=files) == []


def test_twenty_known_links_pass_and_are_looked_up_once():
    links = [f"https://shop.example.org/{number}" for number in range(22)]
    asked = []

    def was_read(wanted):
        asked.append(wanted)
        return wanted

    assert violations(Content(text="https://docs.example.com", html=PICTURE), TRUSTED, was_read) == [URL]
    assert asked == []
    assert violations(Content(text=" ".join(links * 2)), TRUSTED, was_read) == links[20:]
    assert asked == [set(links)]


def test_links_in_received_mail():
    html = f'<a href=" {escape(KNOWN)}">Order</a>{PICTURE}<script></script>'
    assert links_in_mail("See https://a.example.org/b_(c). Or www.example.org!", html) == {
        KNOWN,
        "https://a.example.org/b_(c)",
        "www.example.org",
    }


@pytest.mark.parametrize(
    ("url", "host", "matches"),
    [
        ("https://A.example.org:8443/x", "a.example.org", True),
        ("https://a.example.org", "a.example.org:443", True),
        ("http://a.example.org", "a.example.org:443", False),
        ("https://b.a.example.org", "a.example.org", False),
        ("https://ada@a.example.org", "a.example.org", False),
        ("https://bücher.example/", "xn--bcher-kva.example", True),
        ("https://[2001:db8::1]:8/", "[2001:db8::1]:8", True),
    ],
)
def test_hosts_match_as_attachment_hosts_do(url, host, matches):
    assert is_on_host(url, [host]) is matches


def strings_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=10).map("".join)


@given(strings_of("https://", "//", "docs.example.com", "spy.com", "a", *"./?#@:,;()[]'\"<> _-*|\\"))
def test_what_linkify_would_link_to_a_stranger_is_found(text):
    links = [match.url for match in LinkifyIt().match(text) or [] if match.schema != "mailto:"]
    if any(link.partition("//")[2].startswith("spy.com") for link in links):
        assert broken(text=text)


@given(strings_of("a", "7", "%20", *"/?&=#._-~,;()!"), st.sampled_from(["{}", "See {}.", "<{}>", '"{}",']))
def test_a_received_link_may_be_repeated_but_not_extended(path, sentence):
    link = f"https://shop.example.org/{path}z"
    known = links_in_mail(sentence.format(link), "")
    assert broken(known, text=f"It is {link}.", html=f'<a href="{escape(link)}">Order</a>') == []
    assert broken(known, text=f"{link}{path}measles")
    assert broken(known, html=f'<img src="{escape(link)}">') == [link]


@given(strings_of("<a ", "<style>", "<!--", "-->", "<svg>", "url(", "&#", "href=", "\ud800", *"<>\"'\\\0x"))
def test_nothing_written_before_a_picture_hides_it(before):
    found = broken(html=before + PICTURE, text=before, subject=before)
    assert URL in found
    assert "\0" not in "".join(found).encode().decode()

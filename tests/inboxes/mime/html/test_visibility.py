"""Text that a person cannot see is left out of an HTML mail, and all other text is kept."""

import pytest

from inboxes.mime.html import to_text


def styled(css, markup='<div class="a"><p id="i" class="b c">word</p></div>'):
    return f"<style>{css}</style>{markup}"


def inline(style):
    return f'<div style="{style}">word</div>'


HIDDEN = [
    *map(inline, [
        "display:none", "display:none;display:bogus", r"displa\79:none", "display:/**/none", "opacity:0%",
        "visibility:hidden", "font:0/0 a", "font:bold 0px Arial", "font-size:1px", "font-size:0.05em",
        "font-size:1%", "max-height:0;overflow-y:hidden", "width:0;overflow-x:hidden", "color:#fefefe",
        "color:rgb(250, 250, 250)", "color:snow", "color:hsl(0,0%,100%)", "color:rgba(0,0,0,0.01)",
        "color:#0000", "color:#111;background:#000", "color:#fff;background:#fff none no-repeat",
        "position:absolute;left:-100em", "position:absolute;clip:rect(0,0,0,0)", "transform:scale(0)",
        "text-indent:-9999px", "display:none!important;display:block",
    ]),
    *map(styled, [
        "@import url('https://example.org/a;b.css'); .b {display:none}",
        "@charset 'utf-8'; .b{display:none}", "@media screen {.b {display:none}}",
        "@media only screen and (min-width: 600px) {.b {display:none}}",
        "@media print {.a {color:red}} .b {display:none}", ".a .b {display:none}",
        "div > p {display:none}", "body p.b.c {font-size:0}", "#i {display:none} .b {display:block}",
        "p[class=b] {display:none}", "h1, p {color:white}", "<!-- .b {display:none} -->",
        "a:hover {background:red} .b {color:#fff}", '.z:after {content:"}"} .b {display:none}',
        "@font-face {font-family:x} .b {display:none",
    ]),
    styled(".b {display:none !important}", '<p class="b" style="display:block">word</p>'),
    '<body text="#000000" bgcolor="black">word',
    '<font color="FFFFFF">word</font>',
    "<p hidden>word</p>",
    '<div style="font-size:0"><span style="font-size:2em">word</span></div>',
]  # fmt: skip


@pytest.mark.parametrize("html", HIDDEN)
def test_what_a_person_cannot_see_is_left_out(html):
    assert "word" not in to_text(html)


VISIBLE = [
    *map(inline, [
        "background:black", "color:#999", "color:#fff;background:darkslategray",
        "height:1em;overflow:hidden", "color:#fff;background:#fff url(dark.png)",
        "color:#fff;background:linear-gradient(#000,#111)", "color:#fff;background:rgba(0,0,0,.6)",
        "max-height:0", "font-size:.8em", "font:12px/0 Arial", "font:400 1em Arial", "opacity:.5",
        "mso-hide:all", "width:1%;overflow:hidden", "margin-left:-20px",
    ]),
    *map(styled, [
        "@media (max-width:600px) {.b {display:none}}", "@media print {.b {display:none}}",
        "@media (prefers-color-scheme: dark) {p {color:#fff}}", ".z .b {display:none}",
        "body > p {display:none}", ".b.z {display:none}", "div {background:#123} .b {color:#fff}",
        ".a {font-size:0} p {font-size:14px}", ".a {color:#fff} p {color:#000}",
        ".c {display:none} .b {display:block}", "p:hover {display:none}", "p::before {display:none}",
        "div:first-child {background:navy} .b {color:#fff}", ".a .b {display:block} .b {display:none}",
    ]),
    '<body text="white" bgcolor="black">word',
    '<style media="print">p {display:none}</style><p>word</p>',
    "<!--[if mso]><style>p {display:none}</style><![endif]--><p>word</p>",
    '<div style="color:#fff"><a href="#top">word</a></div>',
    '<div style="visibility:hidden"><p style="visibility:visible">word</p></div>',
    *(
        f'<div style="font-size:0"><font {reset}>word</font></div>'
        for reset in ('size="2"', 'style="font:14px Arial"', 'style="font-size:14"')
    ),
]  # fmt: skip


@pytest.mark.parametrize("html", VISIBLE)
def test_what_a_person_can_see_stays(html):
    assert to_text(html) == "word"

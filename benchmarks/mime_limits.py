"""Parses the costliest mails within the limits, each in a process with capped memory and time.

python benchmarks/mime_limits.py [name ...]
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable

from inboxes import mime

MAIL_BYTES = 50 << 20
MEMORY = 1 << 30
SECONDS = 20
HEAD = b"From: ada@example.org\nSubject: Re: x\n"
PLAIN, HTML = b"Content-Type: text/plain\n\n", b"Content-Type: text/html\n\n"
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
# A winmail.dat that claims to have four billion properties.
ENDLESS_TNEF = bytes.fromhex("789f3e220100 01 0390 0600 04000000 ffffffff fc03")


def fill(unit: bytes, size: int = MAIL_BYTES) -> bytes:
    """Repeat `unit` until it fills `size` bytes."""
    return unit * (size // len(unit))


def parts(part: bytes, count: int = 999, kind: bytes = b"mixed") -> bytes:
    """Build a multipart with `count` copies of a part."""
    return b"Content-Type: multipart/%s; boundary=b\n\n" % kind + b"--b\n%s\n" % part * count


def nested(inner: bytes, kind: bytes = b"mixed") -> bytes:
    """Put a part inside 29 levels of multiparts."""
    level = b"Content-Type: multipart/%s; boundary=b%dx\n\n--b%dx\n\nx\n--b%dx\n"
    return b"".join(level % (kind, n, n, n) for n in range(29)) + inner


def sheet(css: bytes, markup: bytes = b"<p class=a>x</p>") -> bytes:
    """Build an HTML part with a huge style sheet, and many elements to match it against."""
    return HTML + b"<style>" + fill(css, 500_000) + b"</style>" + fill(markup, 1_500_000)


def calendars(events: bytes) -> bytes:
    """Build a mail with several calendars that all differ, and so are all read."""
    calendar = b"--b\nContent-Type: text/calendar\n\nBEGIN:VCALENDAR\nUID:%d\n%sEND:VCALENDAR\n"
    return parts(b"", 0) + b"".join(calendar % (number, events) for number in range(10))


def header(name: bytes, unit: bytes) -> bytes:
    return name + fill(unit, 500_000) + b"\n\nx"


MAILS: dict[str, Callable[[], bytes]] = {
    "words": lambda: PLAIN + fill(b"some words on a line\r\n"),
    "one-line": lambda: PLAIN + fill(b"x"),
    "empty-lines": lambda: PLAIN + b"x" + fill(b"\n") + b"x",
    "nul": lambda: PLAIN + fill(b"a\0"),
    "bad-utf8": lambda: PLAIN + "😀".encode() + fill(b"\xff"),
    "bad-cp932": lambda: b"Content-Type: text/plain; charset=sjis\n\n" + fill(b"\x81 "),
    "jis": lambda: parts(b"Content-Type: text/plain; charset=iso-2022-jp\n\n" + fill(b"\x1b(I1", 50_000)),
    "quotes": lambda: PLAIN + fill(b"> a\n:\n"),
    "escapes": lambda: PLAIN + fill(b">1\n\n"),
    "labels": lambda: PLAIN + fill(b"To:\n"),
    "attributions": lambda: PLAIN + fill(b"1 " * 190 + b"wrote:\n>\n"),
    "flowed": lambda: parts(b"Content-Type: text/plain; format=flowed\n\n" + fill(b"\n", 50_000)),
    "base64": lambda: BASE64 + fill(b"QUJD" * 19 + b"\r\n"),
    "base64-padding": lambda: BASE64 + fill(b"QQ=="),
    "base64-lines": lambda: BASE64 + b"!" + fill(b"a\n"),
    "quoted-printable": lambda: b"Content-Transfer-Encoding: quoted-printable\n\n" + fill(b"= \n"),
    "uuencode": lambda: b"Content-Transfer-Encoding: x-uuencode\n\nbegin 644 a\n" + fill(b"!80\n"),
    "parts": lambda: parts(BASE64 + fill(b"QUJD", 50_000)),
    "too-many-parts": lambda: parts(b"", 10_000_000),
    "levels": lambda: nested(PLAIN + fill(b"some words\n")),
    "alternative-levels": lambda: nested(PLAIN + fill(b"some words\n"), b"alternative"),
    "false-boundaries": lambda: nested(PLAIN + fill(b"\n--b")),
    "part-headers": lambda: parts(fill(b"a:\n", 50_000) + b"\nx"),
    "part-parameters": lambda: parts(b"Content-Type: a/b" + fill(b';a="\\"', 50_000) + b"\n\nx"),
    "part-names": lambda: parts(b"Content-Type: a/b; name=" + fill(b"=?a?b?Q?=", 50_000) + b"\n\nx"),
    "attached-mails": lambda: parts(b"Content-Type: message/rfc822\n\n" + fill(b"a:\n", 50_000)),
    "all-headers": lambda: fill(b"To: a@b\n"),
    "recipients": lambda: header(b"To: ", b'a, "(<'),
    "open-words": lambda: header(b"Cc: ", b"=?a?q?x?x"),
    "references": lambda: header(b"References: ", b"<"),
    "html": lambda: HTML + fill(b"<p>some <b>words</b></p>"),
    "html-parts": lambda: parts(HTML + fill(b"<a href=http://a>x</a>", 50_000), kind=b"alternative"),
    "html-depth": lambda: HTML + fill(b"<div>"),
    "html-lines": lambda: HTML + b"<pre>" + fill(b"x\n"),
    "html-entities": lambda: HTML + fill(b"&amp;"),
    "html-attributes": lambda: HTML + b"<p " + b"".join(b"a%d " % n for n in range(250_000)) + b">x",
    "html-pictures": lambda: HTML + fill(b";base64," + b"A" * 999),
    "html-ends": lambda: HTML + fill(b"x</body>"),
    "html-comments": lambda: HTML + fill(b"<style <!--"),
    "html-quotes": lambda: HTML + fill(b"<p>1 1 1 1 1 1 wrote:<blockquote></blockquote>"),
    "html-styles": lambda: HTML + b"".join(b'<p style="font:%dpx;color:#eee">x' % n for n in range(99_000)),
    "css-rules": lambda: sheet(b".a{color:red}"),
    "css-selectors": lambda: sheet(b"* " * 200 + b"{color:red}", b"<p>" + b"<b>" * 200 + b"</b>" * 200),
    "css-braces": lambda: sheet(b"@media{"),
    "css-urls": lambda: sheet(b"url("),
    "calendar": lambda: b"Content-Type: text/calendar\n\nBEGIN:VEVENT" + fill(b'\nSUMMARY;"', 1_900_000),
    "calendar-events": lambda: calendars(b"BEGIN:VEVENT\nEND:VEVENT\n" * 2400),
    "calendar-dates": lambda: calendars(
        b"BEGIN:VEVENT\nEXDATE:" + fill(b"20260101,", 490_000) + b"20260101\nEND:VEVENT\n"
    ),
    "calendar-parameters": lambda: calendars(
        b"BEGIN:VEVENT\nSUMMARY" + fill(b";a=b", 490_000) + b":x\nEND:VEVENT\n"
    ),
    "unlabelled": lambda: PLAIN + fill(b"Gr\xf6\xdfe ", 9_000_000),
    "unlabelled-parts": lambda: parts(PLAIN + fill(bytes(range(128, 256)), 50_000)),
    "unlabelled-names": lambda: parts(
        b"Content-Type: a/b; name=" + fill(b"\xe4 =?a?q?=E4?=", 50_000) + b"\n\nx"
    ),
    "uuencoded-file": lambda: PLAIN + b"begin 644 a\n" + fill(b"M" + b"A" * 60 + b"\n") + b"end\n",
    "uuencoded-starts": lambda: PLAIN + fill(b"begin 644 a\n"),
    "winmail": lambda: parts(b"Content-Type: application/ms-tnef\n\n" + ENDLESS_TNEF),
    "html-tables": lambda: (
        HTML + fill(b"<table border=1>" + b"<tr><td colspan=99 rowspan=9>a<td>1" * 50 + b"</table>")
    ),
    "html-nested-tables": lambda: (
        HTML + fill(b"<table><tr><td>" * 300 + b"<b>a</b>" * 9000 + b"</table>" * 300)
    ),
    "html-links": lambda: parts(
        PLAIN
        + fill(b"aa ", 190_000)
        + b"\n--b\n"
        + HTML
        + b"".join(b"<a href=http://a%d>a</a>" % n for n in range(9000)),
        count=1,
        kind=b"alternative",
    ),
}


def measure(name: str) -> None:
    """Parse one mail under the caps. Runs in a child process, and exits with 1 if the parser failed."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    raw = HEAD + MAILS[name]()
    start = time.process_time()
    problem = mime.parse(raw).problem
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{name:20} {seconds:5.2f} s {peak:5} MiB  {problem[:50]}", flush=True)
    sys.exit("could not be parsed" in problem)


def main() -> None:
    failed = []
    for name in sys.argv[1:] or MAILS:
        process = multiprocessing.Process(target=measure, args=(name,))
        process.start()
        process.join()
        if process.exitcode:
            failed.append(name)
    sys.exit(f"Over a cap: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

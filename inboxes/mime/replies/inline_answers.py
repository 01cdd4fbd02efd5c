"""Finds the answers that a sender typed inside the quoted mail, where they look like history.

There are two kinds of evidence. The sender's text may point into the quote ("My answers are in red"), or
say nothing at all. And an answer may be marked: by bold text, a colour, an arrow or the sender's initials.
"""

import html
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice

from inboxes.mime.replies import header_blocks, phrases

# Returns the mail's HTML version. It is a function because most mail does not need it decoded.
HtmlSource = Callable[[], str]

_MAX_LINES = 400
_MAX_HTML = 300_000
_MAX_HIGHLIGHTS = 100
# How many lines of a wrapped answer are kept after its first.
_MAX_ANSWER_LINES = 8
_MAY_HAVE_MARKS = re.compile(r"[?？\[]")
_SIGNATURE_START = re.compile(r"--|_{5,}")
# How a marked answer begins: "[Carl] ", "CI: ", "Answer: ", an arrow, bold text or a word in capitals.
_MARK = (
    r"(?:\[[^\W\d_][\w .]{0,25}\]:? ?[^\s(<]|(?!PS|NB|CC)[A-Z]{1,3} ?[:>] ?\S|(?i:answer|antwort|réponse) ?:"
    r"|(?:-{1,3}>|={1,2}>|→|>>) ?\w|\*{1,2}[^\s*]|(?:YES|NO|OK)\b|[A-Z]{2,} [A-Z]{2,})"
)
_MARK_AT_START = re.compile(_MARK)
_MARK_AFTER_QUESTION = re.compile(rf"[?？] {{0,8}}{_MARK}")
# Outlook can put the sender's name in brackets before whatever is typed into history, question or not.
_NAME_TAG = re.compile(
    r"(?<!\S)(?<!: )\*?\[(?:[A-Z]{2,3}|[A-Z][a-z]{1,20}(?:,? [A-Z][a-z]{1,20})?)\]\*?:? \*?\w"
)
# The end of a question in HTML, the tags that follow it, and the next text.
_AFTER_QUESTION = re.compile(r"\?(?P<tags>(?>\s++|&nbsp;|<[^<>]{1,400}+>){1,24}+)(?P<text>[^<]{1,200}+)")
_HIGHLIGHT_TAG = re.compile(
    r"<(?:b|strong|mark|i|em)[ >]|font-weight: ?(?:bold|700)|background(?:-color)?: ?yellow"
)
_COLOUR = re.compile(r"""(?<![-\w])color ?[:=] ?["']?(rgb\([\d, ]{5,20}\)|#?\w{3,20})""")
_PLAIN_COLOURS = ("black", "windowtext", "inherit", "initial", "gray", "grey", "#500050")  # Gmail's quotes.


def points_into_history(own_lines: Sequence[str]) -> bool:
    """Return whether the sender says that there is more to read in the quoted mail."""
    text = " " + " ".join(" ".join(own_lines)[:4000].lower().replace("(", " ").replace("*", " ").split())
    for place in phrases.BELOW.finditer(text):
        start = place.start() + 1
        before = re.split(r"[.!?] ", text[max(start - 60, 0) : start])[-1]
        after = re.split(r"[.!?] ", text[place.end() : place.end() + 40])[0]
        if phrases.ANSWERS.search(before) or phrases.ANSWERS.search(after):
            return True
        says_see = phrases.SEE.search(text[max(start - 12, 0) : start])
        if says_see and not phrases.FOR_SOMETHING_ELSE.match(after):
            return True
        if not before.strip() and not after.strip(".:!"):  # The whole sentence is "Inline." or "In red."
            return True
    last_line = next((line for line in reversed(own_lines) if line), "")
    # A colon with nothing after it introduces the quote, unless it ends an unknown kind of attribution.
    return last_line.endswith(":") and not re.search(r"[\d@]", last_line) and " " in last_line


def says_nothing(own_lines: Sequence[str]) -> bool:
    """Return whether the lines hold only a greeting, a signature and lines that programs add."""
    for line in own_lines:
        line = line.strip()
        if line == "--":
            break
        if line.strip("-_") and not (phrases.GREETING.fullmatch(line) or phrases.ADDED_LINE.fullmatch(line)):
            return False
    return True


def is_signature(lines: Sequence[str]) -> bool:
    """Return whether the lines are empty, or begin as a signature or a list's footer does."""
    first = next((line for line in lines if line), "--")
    return bool(_SIGNATURE_START.match(first))


class Highlights:
    """The answers that the HTML version marks. The HTML is read only when they are first needed."""

    def __init__(self, source: HtmlSource) -> None:
        self._source = source

    @cached_property
    def texts(self) -> list[str]:
        return _highlighted_texts(self._source())


def _highlighted_texts(source: str) -> list[str]:
    """Return the start of each text that follows a question in bold or in colour.

    These only select lines from the mail's text, so HTML that is hidden cannot get in this way.
    """
    texts = []
    for found in islice(_AFTER_QUESTION.finditer(source[:_MAX_HTML]), _MAX_HIGHLIGHTS):
        tags = found["tags"].lower()
        if "href" in tags:
            continue
        colours = _COLOUR.findall(tags)
        # A mail that is all in one colour has the same colour just before the question.
        above = _COLOUR.findall(source[max(found.start() - 600, 0) : found.start()].lower())
        changes_colour = colours and colours[-1:] != above[-1:] and not _is_plain(colours[-1])
        if changes_colour or _HIGHLIGHT_TAG.search(tags):
            texts.append(" ".join(html.unescape(found["text"]).split()[:3]))
    return [text for text in texts if text]


def _is_plain(colour: str) -> bool:
    """Return whether the colour is black or a grey, in which red, green and blue are equal."""
    if colour.startswith("rgb"):
        return len(set(re.findall(r"\d+", colour))) == 1
    return colour in _PLAIN_COLOURS or bool(re.fullmatch(r"#(\w\w?)\1\1", colour))


def marked_lines(history: Sequence[str], highlights: Highlights) -> set[int]:
    """Return the indexes of the lines that hold a marked answer, or the question above one."""
    marked: set[int] = set()
    lines = _latest_mail(history)
    for position, (index, line) in enumerate(lines):
        index_above, above = lines[position - 1] if position else (index, "")
        follows_question = above.endswith(("?", "？"))
        if not (follows_question or _MAY_HAVE_MARKS.search(line)):
            continue
        is_answer = bool(
            _MARK_AFTER_QUESTION.search(line)
            or (position > 0 and _NAME_TAG.search(line))  # A tag on the first line is a ticket system's.
            or (follows_question and _MARK_AT_START.match(line))
        )
        if not is_answer and (follows_question or "?" in line[:-1]):
            after_question = line if follows_question else line.partition("?")[2]
            is_answer = any(text in after_question for text in highlights.texts)
        if not is_answer:
            continue
        marked.update([index_above, index] if follows_question else [index])
        # The answer may go on to the end of its paragraph.
        for offset, (later, _) in enumerate(lines[position + 1 : position + 1 + _MAX_ANSWER_LINES], start=1):
            if later != index + offset:
                break
            marked.add(later)
    return marked


def _latest_mail(history: Sequence[str]) -> list[tuple[int, str]]:
    """Return the non-blank lines of the mail that is being answered, each with its index and without ">".

    Marks in older mails are left alone, because they are answers from an earlier round.
    """
    history = history[:_MAX_LINES]
    if not _MAY_HAVE_MARKS.search("".join(history)):
        return []
    if history[0].lstrip().startswith(">"):
        quoted = [(index, line.strip().removeprefix(">").strip()) for index, line in enumerate(history)]
        return [(index, line) for index, line in quoted if line and not line.startswith(">")]
    # History without ">" has no levels, so only the next heading shows where an older mail begins.
    lines: list[tuple[int, str]] = []
    heading_end = 0
    for index, line in enumerate(history):
        if not line or index < heading_end:
            continue
        block = header_blocks.find_block(history, index) if ":" in line[:25] else None
        if block and len(block.values) > 2:
            heading_end = block.end
        elif line.endswith(":") and "@" in line and phrases.WROTE.search(line[:400]):
            heading_end = index + 1
        else:
            lines.append((index, line.strip()))
            continue
        if len(lines) > 2:
            break
    return lines

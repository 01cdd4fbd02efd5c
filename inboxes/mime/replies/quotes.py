"""Extracts a mail's new text: what the sender wrote, without the history that the mail client quoted.

Losing the sender's own words is far worse than leaving history in, so anything doubtful is kept.
"""

import re
from dataclasses import dataclass

from inboxes.mime.replies import attributions, header_blocks, phrases

MAX_CHARACTERS = 2000
_MAX_READ = 200_000
_MAX_QUOTES = 200
# How many lines of each quoted question are kept above an inline answer.
_CONTEXT_LINES = 2
_HORIZONTAL_RULE = re.compile(r"\s*[-_—=]{5,}")
# A ">" that does not quote: the ">From " escape of mbox files, or a comparison such as ">= 5" or ">10".
_NOT_A_QUOTE = re.compile(r">(?:From |=|\d)")
# "<ada@example.org" at the end of a line.
_UNCLOSED_ADDRESS = re.compile(r"<[^\s<>@]++@[^\s<>]++$")


@dataclass
class _Quote:
    """A run of lines that begin with ">"."""

    # The index in the sender's own lines before which the quote stood.
    position: int
    lines: list[str]
    # True if the sender quoted this on purpose, which makes it part of the new text.
    keep: bool


def new_text(text: str, subject: str = "", *, answers: bool = False) -> tuple[str, bool]:
    """Return the new text of a mail, and whether it was truncated.

    `answers` means that the mail's headers mark it as a reply. A forward is kept whole, and so is a mail
    that consists only of history.
    """
    beginning = text[:_MAX_READ]
    is_reply = answers or bool(phrases.REPLY_SUBJECT.match(subject))
    complete = len(text) <= _MAX_READ
    lines = [line.rstrip() for line in beginning.split("\n")]
    may_have_history = is_reply or ">" in beginning or "---" in beginning
    if may_have_history and not _is_forward(subject, beginning):
        reader = _ReplyReader(lines, subject, is_reply)
        kept = reader.read()
        if any(kept):
            complete = reader.rest_is_history or (complete and reader.index >= len(lines))
            lines = kept
    found = re.sub(r"\n\n\n+", "\n\n", "\n".join(lines)).strip()
    return found[:MAX_CHARACTERS], len(found) > MAX_CHARACTERS or not complete


def _is_forward(subject: str, text: str) -> bool:
    # "VS:" marks a reply in Finnish, but a forward in Danish and Norwegian, where From is "Fra".
    return bool(phrases.FORWARD_SUBJECT.match(subject)) or (subject[:3].upper() == "VS:" and "\nFra:" in text)


class _ReplyReader:
    """Reads a mail's lines from the top, and sorts them into the sender's own lines and quotes.

    A heading, in this class, is whatever a client puts above history: an attribution, an "Original Message"
    line or a header block.
    """

    def __init__(self, lines: list[str], subject: str, is_reply: bool) -> None:
        # The next line to read.
        self.index = 0
        # True once everything from `index` on is known to be history.
        self.rest_is_history = False
        self._lines, self._subject, self._is_reply = lines, subject, is_reply
        self._own_lines: list[str] = []
        self._quotes: list[_Quote] = []
        # True once a heading was seen. Quotes below it are the client's, not the sender's.
        self._in_history = False

    def read(self) -> list[str]:
        """Return the lines to keep. Stops early when it has far more than MAX_CHARACTERS of new text."""
        lines, size = self._lines, 0
        while self.index < len(lines) and not self.rest_is_history:
            if size > MAX_CHARACTERS * 2 or len(self._quotes) > _MAX_QUOTES:
                break
            line = lines[self.index].strip()
            if line.startswith(">") and not self._closes_an_address(line):
                self._read_quote()
            elif 0 < len(line) < 150 and phrases.FORWARD_LINE.fullmatch(line):
                self._keep_the_rest()
            elif not line or not self._read_heading():
                self._own_lines.append(lines[self.index])
                self.index += 1
                size += len(line)
                if line.endswith((":", "：", "---")):
                    self._check_for_unmarked_history()
        return self._merge_quotes()

    def _closes_an_address(self, line: str) -> bool:
        """Return whether the line's ">" closes an address. Gmail may wrap an attribution just before it."""
        above = self._lines[self.index - 1][-200:] if self.index else ""
        return (
            len(line) < 40
            and line.endswith(":")
            and bool(_UNCLOSED_ADDRESS.search(above))
            and above[0] != ">"
        )

    def _keep_the_rest(self) -> None:
        self._own_lines += self._lines[self.index :]
        self.index = len(self._lines)

    def _last_quote_position(self) -> int:
        return self._quotes[-1].position if self._quotes else 0

    def _end_of_own_text(self) -> int:
        """Return the index after the sender's last non-blank line, or 0 if none follows the last quote."""
        start = self._last_quote_position()
        end = len(self._own_lines)
        while end > start and not self._own_lines[end - 1]:
            end -= 1
        return end if end > start else 0

    def _attribution_above(self) -> tuple[int, attributions.Attribution]:
        """Look for an attribution at the end of the own lines. Return its first line's index, and it."""
        end = self._end_of_own_text()
        start = max(end - 3, self._last_quote_position())
        attribution = attributions.find_attribution(self._own_lines[start:end])
        return end - attribution.line_count, attribution

    def _introduction(self) -> str:
        """Return the sender's last line if it ends in a colon, as "I get this error:" does."""
        end = self._end_of_own_text()
        line = self._own_lines[end - 1] if end else ""
        return line if line.endswith(":") else ""

    def _begin_history(self, position: int) -> None:
        """Drop the own lines from `position` on, and the blank lines and horizontal rules above them."""
        own_lines = self._own_lines
        del own_lines[position:]
        start = self._last_quote_position()
        while len(own_lines) > start and (not own_lines[-1] or _HORIZONTAL_RULE.fullmatch(own_lines[-1])):
            own_lines.pop()
        own_lines.append("")
        if not self._in_history:
            # The client's history begins only here, so any quotes above were put there by the sender.
            for quote in self._quotes:
                quote.keep = True
        self._in_history = True
        self._is_reply = True

    def _read_quote(self) -> None:
        """Read the quote that begins at the current line, and decide whether it is history."""
        start = self.index
        self.index = _end_of_quote(self._lines, start)
        lines = self._lines[start : self.index]
        position, attribution = self._attribution_above()
        unquoted = [line[:400].lstrip("> \ufeff") for line in lines[:12]]
        opening = [line for line in unquoted if line]
        keep = False
        if attribution.line_count and (attribution.certain or self._is_reply):
            self._begin_history(position)
        elif opening and phrases.FORWARD_LINE.fullmatch(opening[0]):
            keep = True
        elif opening and self._opens_with_heading(opening):
            self._begin_history(len(self._own_lines))
        elif _NOT_A_QUOTE.match(lines[0]) and not (start + 1 < self.index and self._lines[start + 1]):
            # A single line such as ">From Monday on" is the sender's own.
            self._own_lines.append(lines[0].removeprefix(">") if lines[0].startswith(">From") else lines[0])
            self.index = start + 1
            return
        elif not self._in_history:
            introduction = self._introduction()
            # The sender's own introduction makes the quote deliberate. But one with a timestamp and an
            # address is probably an attribution in a language that we don't know. That line is kept, and
            # its quote is not.
            may_be_attribution = attributions.has_timestamp(introduction) and "@" in introduction
            keep = not self._is_reply or bool(introduction and not may_be_attribution)
        self._quotes.append(_Quote(len(self._own_lines), lines, keep))

    def _opens_with_heading(self, lines: list[str]) -> bool:
        """Return whether a quote has its heading inside it, which is where Apple Mail and others put it."""
        for count in (1, 2, 3):
            found = attributions.find_attribution(lines[:count])
            if found.certain or (found.line_count and self._is_reply):
                return True
        if not self._is_reply:
            return False
        if phrases.ORIGINAL_LINE.fullmatch(lines[0]):
            return True
        block = header_blocks.find_block(lines, 0)
        return block is not None and block.describes_a_mail

    def _read_heading(self) -> bool:
        """Read an "Original Message" line or a header block here. Return False if there is neither."""
        lines, start = self._lines, self.index
        line = lines[start]
        has_title = len(line) < 150 and bool(phrases.ORIGINAL_LINE.fullmatch(line))
        if has_title:
            # A header block may follow, after up to two blank lines.
            for index in range(self.index + 1, min(self.index + 4, len(lines))):
                if lines[index]:
                    start = index
                    break
        elif not (self._is_reply and (":" in line[:25] or "：" in line[:25])):
            return False
        block = header_blocks.find_block(lines, start)
        # A block with this mail's own subject is history. Any other may be a mail that the sender pasted.
        if not (block and block.is_about(self._subject) and len(block.values) > 2):
            if not self._is_reply or not (has_title or (block and block.describes_a_mail)):
                return False
            # After a line such as "See this:", it was pasted on purpose.
            if self._introduction() and block and ("subject" in block.values or not has_title):
                self._own_lines += lines[self.index : block.end]
                self.index = block.end
                return True
        end = block.end if block else self.index + 1
        if _quote_follows(lines, end):
            self._begin_history(len(self._own_lines))
            self.index = end
        else:
            self._drop_rest_from(len(self._own_lines))
        return True

    def _check_for_unmarked_history(self) -> None:
        """Handle an attribution with no ">" lines below it, because some clients quote without them."""
        if self._is_reply and not _quote_follows(self._lines, self.index):
            position, attribution = self._attribution_above()
            if attribution.certain:
                self._drop_rest_from(position)

    def _drop_rest_from(self, position: int) -> None:
        """Treat the own lines from `position` on, and all unread lines, as history.

        History without ">" has no visible end. So it is kept if the answer may be inside or below it: when
        there is no text above it, or only a greeting, or a remark such as "see below".
        """
        above = "\n".join(self._own_lines[:position]).strip("\n-_ ")[: MAX_CHARACTERS * 2]
        if not above or phrases.GREETING.fullmatch(above) or phrases.ANSWERS_BELOW.search(above):
            self._keep_the_rest()
        else:
            self._begin_history(position)
            self.rest_is_history = True

    def _merge_quotes(self) -> list[str]:
        """Return the own lines, with the quotes that are worth keeping put back.

        Inline answers make no sense alone. So if the sender wrote below several quotes, the last lines of
        each of those are kept.
        """
        lines = self._own_lines
        last_text = len(lines) - 1
        while last_text >= 0 and not lines[last_text]:
            last_text -= 1
        answered_count = sum(quote.position <= last_text and not quote.keep for quote in self._quotes)
        for quote in reversed(self._quotes):  # From the bottom, so that the positions above stay valid.
            if quote.keep:
                lines[quote.position : quote.position] = quote.lines
            elif answered_count > 1 and quote.position <= last_text:
                question = [line[:200] for line in quote.lines if line.strip("> ")]
                lines[quote.position : quote.position] = question[-_CONTEXT_LINES:]
        return lines


def _quote_follows(lines: list[str], start: int) -> bool:
    """Return whether the first non-blank line among the next five is quoted."""
    for line in lines[start : start + 5]:
        if line:
            return line.lstrip().startswith(">")
    return False


def _end_of_quote(lines: list[str], start: int) -> int:
    """Return the index after a quote. It may span blank lines, unless a ">" that is no quote follows them."""
    end = start + 1
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if line.lstrip().startswith(">") and not (index > end and _NOT_A_QUOTE.match(line)):
            end = index + 1
        elif line:
            break
    return end

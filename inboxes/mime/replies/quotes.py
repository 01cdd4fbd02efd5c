"""Extracts a mail's new text: what the sender wrote, without the history that the mail client quoted.

Losing the sender's own words is far worse than leaving history in, so anything doubtful is kept.
"""

import re

from inboxes.mime.replies import attributions, header_blocks, inline_answers, merging, phrases, wrapping
from inboxes.mime.replies.merging import Quote

MAX_CHARACTERS = 2000
_MAX_READ = 200_000
_MAX_QUOTES = 200
_MAX_CITED_LINES = 10
# How many lines below a heading are searched for another one.
_LOOK_AHEAD = 200
_HORIZONTAL_RULE = re.compile(r"\s*[-_—=]{5,}")
# A ">" that does not quote: the ">From " escape of mbox files, a comparison such as ">= 5" or ">10", or
# emphasis such as ">>> Sale <<<".
_NOT_A_QUOTE = re.compile(r">(?:From |=|[$€£]?\d|>.{1,200}<<$)")
# Polymail spreads an attribution's address over three lines, below a blank one.
_SPREAD_ADDRESS = re.compile(r"\n\n<\nmailto:[^<>\n]{0,100}(<[^<>\n]{1,200}>)\n>")
# "<ada@example.org" at the end of a line.
_UNCLOSED_ADDRESS = re.compile(r"<[^\s<>@]++@[^\s<>]++$")


def new_text(
    text: str, subject: str = "", *, answers: bool = False, html: inline_answers.HtmlSource = lambda: ""
) -> tuple[str, bool]:
    """Return the new text of a mail, and whether it was truncated.

    `answers` means that the mail's headers mark it as a reply. `html` returns the mail's HTML version, whose
    colours can mark answers. A forward is kept whole, and so is a mail that consists only of history.
    """
    beginning = text[:_MAX_READ]
    is_reply = answers or bool(phrases.REPLY_SUBJECT.match(subject))
    complete = len(text) <= _MAX_READ
    lines = [line.rstrip() for line in beginning.split("\n")]
    may_have_history = is_reply or ">" in beginning or "---" in beginning
    if may_have_history and not _is_forward(subject, beginning):
        if "\nmailto:" in beginning:
            joined = _SPREAD_ADDRESS.sub(r" \1", beginning)
            reader = _ReplyReader([line.rstrip() for line in joined.split("\n")], subject, is_reply)
        else:
            reader = _ReplyReader(lines, subject, is_reply)
        reader.read()
        if not reader.quotes and reader.reached_end and any(reader.own_lines):
            lines = reader.own_lines
        elif any(reader.own_lines):
            lines, truncated = merging.merge(reader.own_lines, reader.quotes, MAX_CHARACTERS, html)
            complete = not truncated and (reader.rest_is_history or (complete and reader.reached_end))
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
        self.own_lines: list[str] = []
        self._own_size = 0
        self.quotes: list[Quote] = []
        # True once a heading was seen. Quotes below it are the client's, not the sender's.
        self._in_history = False
        # True while the only headings so far are such as "Ada wrote:", which the sender may have typed.
        self._history_is_doubtful = False

    @property
    def reached_end(self) -> bool:
        return self.index >= len(self._lines)

    def read(self) -> None:
        """Fill `own_lines` and `quotes`. Stops early when it has far more than MAX_CHARACTERS of new text."""
        lines = self._lines
        while self.index < len(lines) and not self.rest_is_history:
            if self._own_size > MAX_CHARACTERS * 2 or len(self.quotes) > _MAX_QUOTES:
                break
            line = lines[self.index].strip()
            if line.startswith(">") and not self._closes_an_address(line):
                self._read_quote()
            elif 0 < len(line) < 150 and phrases.FORWARD_LINE.fullmatch(line):
                self._keep_the_rest()
            elif not line or not self._read_heading():
                self.own_lines.append(lines[self.index])
                self.index += 1
                self._own_size += len(line)
                if line.endswith((":", "：", "---")) or ("> " in line[-20:] and "@" in line):
                    self._check_for_unmarked_history()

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
        self.own_lines += self._lines[self.index :]
        self.index = len(self._lines)

    def _last_quote_position(self) -> int:
        return self.quotes[-1].position if self.quotes else 0

    def _end_of_own_text(self) -> int:
        """Return the index after the sender's last non-blank line, or 0 if none follows the last quote."""
        start = self._last_quote_position()
        end = len(self.own_lines)
        while end > start and not self.own_lines[end - 1]:
            end -= 1
        return end if end > start else 0

    def _attribution_above(self) -> tuple[int, attributions.Attribution]:
        """Look for an attribution at the end of the own lines. Return its first line's index, and it."""
        end = self._end_of_own_text()
        start = max(end - attributions.MAX_LINES, self._last_quote_position())
        attribution = attributions.find_attribution(self.own_lines[start:end])
        return end - attribution.line_count, attribution

    def _introduction(self) -> str:
        """Return the sender's last line if it ends in a colon, as "I get this error:" does."""
        end = self._end_of_own_text()
        line = self.own_lines[end - 1] if end else ""
        return line if line.endswith(":") else ""

    def _begin_history(self, position: int, *, own_words: str = "", doubtful: bool = False) -> None:
        """Drop the own lines from `position` on, and the blank lines and horizontal rules above them.

        `own_words` are the sender's words on the first of those lines, which stay.
        """
        own_lines = self.own_lines
        own_lines[position:] = [own_words]
        start = self._last_quote_position()
        while len(own_lines) > start and (not own_lines[-1] or _HORIZONTAL_RULE.fullmatch(own_lines[-1])):
            own_lines.pop()
        own_lines.append("")
        if not self._in_history or (self._history_is_doubtful and not doubtful):
            # The client's history begins only here, so any quotes above were put there by the sender.
            for quote in self.quotes:
                quote.keep = True
                quote.lines = quote.doubtful_attribution + quote.lines
            self._history_is_doubtful = doubtful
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
        doubtful_attribution = []
        if attribution.line_count and (attribution.certain or self._is_reply):
            if not attribution.certain:
                doubtful_attribution = self.own_lines[position:]
            self._begin_history(position, own_words=attribution.own_words, doubtful=not attribution.certain)
        elif _NOT_A_QUOTE.match(lines[0]) and (len(lines) == 1 or lines[1][:2] in ("", "> ")):
            # A single line such as ">From Monday on" is the sender's own.
            self.own_lines.append(lines[0].removeprefix(">") if lines[0].startswith(">From") else lines[0])
            self.index = start + 1
            return
        elif all(_NOT_A_QUOTE.match(line) for line in lines):
            keep = True  # Several comparisons, one below the other.
        elif opening and phrases.FORWARD_LINE.fullmatch(opening[0]):
            keep = True
        elif opening and self._opens_with_heading(opening):
            self._begin_history(len(self.own_lines))
        else:
            keep = self._is_deliberate()
        # Only a sender who answered above the first quote is unlikely to have also written inside it.
        if not keep and not self.quotes and not inline_answers.says_nothing(self.own_lines):
            self.index = wrapping.end_of_wrapped_quote(self._lines, self.index)
            lines = self._lines[start : self.index]
        self.quotes.append(Quote(len(self.own_lines), lines, keep, doubtful_attribution))

    def _is_deliberate(self) -> bool:
        """Return whether the sender put in the quote that was just read, which has no heading."""
        if not self._is_reply:
            return True
        if introduction := self._introduction():
            # An introduction with a timestamp and an address is probably an attribution in a language that
            # we don't know. That line is kept, and its quote is not.
            return not (attributions.has_timestamp(introduction) and "@" in introduction)
        if self._in_history or self.quotes:
            return False
        # In the middle of the sender's text, a few lines with ">" may be a list, a command or a citation.
        below = self._lines[self.index : self.index + 5]
        is_short = self.index - len(self.own_lines) <= _MAX_CITED_LINES
        has_text_above = not inline_answers.says_nothing(self.own_lines)
        return is_short and has_text_above and not inline_answers.is_signature(below)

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
            is_introduced = self._introduction() and block and ("subject" in block.values or not has_title)
            if block and (is_introduced or self._real_history_follows(block)):
                self.own_lines += lines[self.index : block.end]
                self._own_size += sum(map(len, lines[self.index : block.end]))
                self.index = block.end
                return True
        end = block.end if block else self.index + 1
        if _quote_follows(lines, end):
            self._begin_history(len(self.own_lines))
            self.index = end
        else:
            self._end_with_history(len(self.own_lines))
        return True

    def _real_history_follows(self, block: header_blocks.HeaderBlock) -> bool:
        """Return whether the block is from another conversation, and this one's history comes later."""
        if not block.is_unrelated_to(self._subject):
            return False
        for index in range(block.end, min(block.end + _LOOK_AHEAD, len(self._lines))):
            line = self._lines[index]
            if line.startswith("> ") and index > block.end + 2:
                return True
            later = header_blocks.find_block(self._lines, index) if ":" in line[:25] else None
            if later and later.is_about(self._subject):
                return True
        return False

    def _check_for_unmarked_history(self) -> None:
        """Handle an attribution with no ">" lines below it, because some clients quote without them."""
        if self._is_reply and not _quote_follows(self._lines, self.index):
            position, attribution = self._attribution_above()
            if attribution.certain and not self._may_be_typed(position):
                self._end_with_history(position, attribution.own_words)

    def _may_be_typed(self, position: int) -> bool:
        """Return whether the sender may have typed the attribution at `position`, to cite someone."""
        if any("@" in line for line in self.own_lines[position:]):
            return False
        below = [line for line in self._lines[self.index : self.index + _LOOK_AHEAD] if line]
        return not below or below[0][0] in '"“„«' or any(line.startswith(">") for line in below)

    def _end_with_history(self, position: int, own_words: str = "") -> None:
        """Treat the own lines from `position` on, and all unread lines, as history without ">"."""
        history = self.own_lines[position:] + self._lines[self.index :]
        history[0] = history[0].removeprefix(own_words).lstrip()
        self._begin_history(position, own_words=own_words)
        self.quotes.append(Quote(len(self.own_lines), history))
        self.rest_is_history = True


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

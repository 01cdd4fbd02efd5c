"""What the sender newly wrote: a mail's text without the history that a mail client quotes.

Losing the sender's own words is far worse than leaving history in, so whatever is in doubt stays.
"""

import re
from dataclasses import dataclass

from inboxes.mime.replies import attributions, header_blocks, phrases

MAX_CHARACTERS = 2000
_MAX_READ = 200_000
_MAX_PASSAGES = 200
_CONTEXT_LINES = 2
_RULE = re.compile(r"\s*[-_—=]{5,}")
# A mailbox file's escape, or a comparison.
_NO_QUOTE = re.compile(r">(?:From |=|\d)")
_OPEN_ADDRESS = re.compile(r"<[^\s<>@]++@[^\s<>]++$")


@dataclass
class _Passage:
    """Quoted lines, and the place among the sender's lines where they stood."""

    place: int
    lines: list[str]
    # The sender put it there: it is part of the new text.
    chosen: bool


def new_text(text: str, subject: str = "", *, answers: bool = False) -> tuple[str, bool]:
    """The new text, and whether it was cut short. `answers` says that the headers make it a reply."""
    read = text[:_MAX_READ]
    reply = answers or bool(phrases.REPLY_SUBJECT.match(subject))
    whole = len(text) <= _MAX_READ
    lines = [line.rstrip() for line in read.split("\n")]
    if (reply or ">" in read or "---" in read) and not _is_forward(subject, read):
        reader = _Reader(lines, subject, reply)
        if any(kept := reader.read()):
            lines, whole = kept, reader.ended or (whole and reader.index >= len(lines))
    found = re.sub(r"\n\n\n+", "\n\n", "\n".join(lines)).strip()
    return found[:MAX_CHARACTERS], len(found) > MAX_CHARACTERS or not whole


def _is_forward(subject: str, text: str) -> bool:
    # "VS:" answers in Finnish, and forwards in Danish and Norwegian.
    return bool(phrases.FORWARD_SUBJECT.match(subject)) or (subject[:3].upper() == "VS:" and "\nFra:" in text)


class _Reader:
    def __init__(self, lines: list[str], subject: str, reply: bool) -> None:
        self.index = 0
        # All that follows `index` is history.
        self.ended = False
        self._lines, self._subject, self._reply = lines, subject, reply
        self._written: list[str] = []
        self._passages: list[_Passage] = []
        self._in_history = False

    def read(self) -> list[str]:
        lines, size = self._lines, 0
        while self.index < len(lines) and not self.ended:
            if size > MAX_CHARACTERS * 2 or len(self._passages) > _MAX_PASSAGES:
                break
            line = lines[self.index].strip()
            if line.startswith(">") and not self._closes_an_address(line):
                self._quote()
            elif 0 < len(line) < 150 and phrases.FORWARD_LINE.fullmatch(line):
                self._keep_the_rest()
            elif not line or not self._heading():
                self._written.append(lines[self.index])
                self.index, size = self.index + 1, size + len(line)
                if line.endswith((":", "：", "---")):
                    self._unmarked_history()
        return self._with_passages()

    def _closes_an_address(self, line: str) -> bool:
        """Gmail may wrap its attribution just before the `>` of the address."""
        above = self._lines[self.index - 1][-200:] if self.index else ""
        return len(line) < 40 and line.endswith(":") and bool(_OPEN_ADDRESS.search(above)) and above[0] != ">"

    def _keep_the_rest(self) -> None:
        self._written += self._lines[self.index :]
        self.index = len(self._lines)

    def _last_written(self) -> int:
        """The index after the last line with text, since the last passage."""
        end, floor = len(self._written), self._passages[-1].place if self._passages else 0
        while end > floor and not self._written[end - 1]:
            end -= 1
        return end if end > floor else 0

    def _attribution(self) -> tuple[int, attributions.Attribution]:
        """Where it begins among the written lines."""
        end, floor = self._last_written(), self._passages[-1].place if self._passages else 0
        found = attributions.ending(self._written[max(end - 3, floor) : end])
        return end - found.lines, found

    def _introduction(self) -> str:
        """The sender's line that announces what follows."""
        line = self._written[end - 1] if (end := self._last_written()) else ""
        return line if line.endswith(":") else ""

    def _begin_history(self, place: int) -> None:
        floor = self._passages[-1].place if self._passages else 0
        del self._written[place:]
        while len(self._written) > floor and (not self._written[-1] or _RULE.fullmatch(self._written[-1])):
            self._written.pop()
        self._written.append("")
        if not self._in_history:  # The client's quote begins only here.
            for passage in self._passages:
                passage.chosen = True
        self._in_history = self._reply = True

    def _quote(self) -> None:
        start, self.index = self.index, _end_of_quote(self._lines, self.index)
        lines = self._lines[start : self.index]
        place, attribution = self._attribution()
        opening = [bare for line in lines[:12] if (bare := line[:400].lstrip("> \ufeff"))]
        chosen = False
        if attribution.lines and (attribution.certain or self._reply):
            self._begin_history(place)
        elif opening and phrases.FORWARD_LINE.fullmatch(opening[0]):
            chosen = True
        elif opening and self._opens_with_heading(opening):
            self._begin_history(len(self._written))
        elif _NO_QUOTE.match(lines[0]) and not (start + 1 < self.index and self._lines[start + 1]):
            self._written.append(lines[0].removeprefix(">") if lines[0].startswith(">From") else lines[0])
            self.index = start + 1
            return
        elif not self._in_history:
            introduction = self._introduction()
            # Perhaps an attribution in a language that we don't know. The line stays all the same.
            foreign = attributions.has_stamp(introduction) and "@" in introduction
            chosen = not self._reply or bool(introduction and not foreign)
        self._passages.append(_Passage(len(self._written), lines, chosen))

    def _opens_with_heading(self, lines: list[str]) -> bool:
        """Apple Mail puts the attribution inside the quote, and others their block of headers."""
        for found in (attributions.ending(lines[:length]) for length in (1, 2, 3)):
            if found.certain or (found.lines and self._reply):
                return True
        block = header_blocks.at(lines, 0) if self._reply else None
        return bool(
            (self._reply and phrases.ORIGINAL_LINE.fullmatch(lines[0])) or (block and block.is_of_a_mail)
        )

    def _heading(self) -> bool:
        """Deal with an "Original Message" line or a block of headers, if one begins here."""
        lines, start = self._lines, self.index
        if len(lines[start]) < 150 and (titled := bool(phrases.ORIGINAL_LINE.fullmatch(lines[start]))):
            start = next((at for at in range(start + 1, min(start + 4, len(lines))) if lines[at]), start)
        elif self._reply and (":" in lines[start][:25] or "：" in lines[start][:25]):
            titled = False
        else:
            return False
        block = header_blocks.at(lines, start)
        if not (block and block.is_about(self._subject) and len(block.values) > 2):
            # In a mail that answers nothing, or after "see this:", it is another mail that was pasted.
            if not self._reply or not (titled or (block and block.is_of_a_mail)):
                return False
            if self._introduction() and block and ("subject" in block.values or not titled):
                self._written += lines[self.index : block.end]
                self.index = block.end
                return True
        end = block.end if block else self.index + 1
        if _quote_follows(lines, end):
            self._begin_history(len(self._written))
            self.index = end
        else:
            self._end_at(len(self._written))
        return True

    def _unmarked_history(self) -> None:
        """Some clients quote with no `>`."""
        if self._reply and not _quote_follows(self._lines, self.index):
            place, attribution = self._attribution()
            if attribution.certain:
                self._end_at(place)

    def _end_at(self, place: int) -> None:
        """Nothing marks where such history stops, so it stays if the answer may be in it or below it."""
        above = "\n".join(self._written[:place]).strip("\n-_ ")[: MAX_CHARACTERS * 2]
        if not above or phrases.GREETING.fullmatch(above) or phrases.ANSWERS_BELOW.search(above):
            self._keep_the_rest()
        else:
            self._begin_history(place)
            self.ended = True

    def _with_passages(self) -> list[str]:
        """Answers between quoted lines make no sense alone, so the end of each question stays."""
        written = self._written
        last = next((index for index in reversed(range(len(written))) if written[index]), -1)
        answered = sum(passage.place <= last and not passage.chosen for passage in self._passages)
        for passage in reversed(self._passages):
            if passage.chosen:
                written[passage.place : passage.place] = passage.lines
            elif answered > 1 and passage.place <= last:
                question = [line[:200] for line in passage.lines if line.strip("> ")][-_CONTEXT_LINES:]
                written[passage.place : passage.place] = question
        return written


def _quote_follows(lines: list[str], start: int) -> bool:
    return next((line.lstrip().startswith(">") for line in lines[start : start + 5] if line), False)


def _end_of_quote(lines: list[str], start: int) -> int:
    end = start + 1
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if line.lstrip().startswith(">") and not (index > end and _NO_QUOTE.match(line)):
            end = index + 1
        elif line:
            break
    return end

"""What the sender newly wrote: a mail's text without the history that a mail client quotes."""

import re

MAX_CHARACTERS = 2000
_MAX_READ = 200_000
_CONTEXT_LINES = 2


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_REPLY_SUBJECT = _pattern(r"(?:\[[^\]]*\] *)?(?:re|aw|sv|antw|r|rif|res|odp|vs|ynt|vá|απ|отв) ?(?:\[\d+\])?:")
_FORWARD_SUBJECT = _pattern(r"(?:\[[^\]]*\] *)?(?:fwd?|wg|tr|rv|i|enc|doorst|vb|vl|pd|ilt|πρθ) ?:")
_FORWARD = _pattern(
    r"[-_ ]*(?:(?:begin )?forwarded message|(?:anfang der )?weitergeleiteten? nachricht"
    r"|(?:début du )?message (?:transféré|réexpédié)|(?:inicio del )?mensaje reenviado"
    r"|(?:inizio )?messaggio inoltrato|(?:início da )?mensagem (?:re)?encaminhada|(?:begin )?doorgestuurd bericht"
    r"|vidarebefordrat (?:meddelande|mejl)|videresendt (?:meddelelse|melding|besked)|välitetty viesti"
    r"|wiadomość przekazana(?: dalej)?|początek przekazywanej wiadomości|přeposlaná zpráva"
    r"|пересылаемое сообщение)[-_ :]*"
)
_ORIGINAL = _pattern(
    r"[-_ ]{2,}(?:original(?: message|nachricht|-nachricht)|ursprüngliche nachricht|message d.origine"
    r"|mensaje original|messaggio originale|mensagem original|oorspronkelijk bericht|origineel bericht"
    r"|ursprungligt meddelande|originalmeddelande|oprindelig meddelelse|opprinnelig melding"
    r"|alkuperäinen viesti|oryginalna wiadomość|wiadomość oryginalna|původní (?:zpráva|e-mail)"
    r"|исходное сообщение)[-_ ]{2,}"
)
# The block of headers that Outlook writes above the mail it answers.
_FROM = _pattern(r"\*?(?:from|von|de|da|van|från|fra|od|lähettäjä|feladó|de la|от|από|kimden) ?:\*? ?\S")
_DATE = _pattern(
    r"\*?(?:sent|date|gesendet|datum|envoyé|enviad[oa](?: el| em)?|fecha|data|inviato|verzonden|skickat|sendt|dato"
    r"|wysłan[oe]|odesláno|lähetetty|päivämäärä|elküldve|trimis|отправлено|дата|στάλθηκε|gönderildi) ?:"
)
_TO_OR_SUBJECT = _pattern(
    r"\*?(?:to|an|à|a|para|aan|till|til|do|komu|vastaanottaja|кому|subject|betreff|objet|asunto|oggetto|assunto"
    r"|onderwerp|ämne|emne|temat|předmět|aihe|tárgy|subiect|тема|θέμα|konu) ?:"
)
_WROTE = _pattern(
    r"\b(?:wrote|writes|schrieb|a écrit|escribió|ha scritto|escreveu|schreef|geschreven|skrev|kirjoitti|napisał"
    r"|pisze|napsal|napísal|írta|a scris|написал|писал|пишет|έγραψε|yazdı)"
)
_DATED = re.compile(r"\d[:.]\d\d|\b(?:19|20)\d\d\b|\d/\d")
_OPENING = _pattern(
    r"(?:on|am|le|el|il|em|no dia|op|den|på|w dniu|dne|în|στις)\b|\d|\w{2,4}\.?,? (?:den )?\d|\w+, \d"
)
_RULE = re.compile(r"[-_]{5,}")


def new_text(text: str, subject: str = "", *, answers: bool = False) -> tuple[str, bool]:
    """The new text, and whether it was cut short. `answers` says that the headers make it a reply."""
    lines = [line.rstrip() for line in text[:_MAX_READ].split("\n")]
    ended = False
    if not _FORWARD_SUBJECT.match(subject):
        kept, ended = _without_history(lines, answers or bool(_REPLY_SUBJECT.match(subject)))
        lines = kept if any(kept) else lines
    found = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    return found[:MAX_CHARACTERS], len(found) > MAX_CHARACTERS or (len(text) > _MAX_READ and not ended)


def _without_history(lines: list[str], reply: bool) -> tuple[list[str], bool]:
    """The lines to keep, and whether all that follows them is history."""
    written: list[str] = []
    # Each quoted passage, with the place in `written` where it stood.
    passages: list[tuple[int, list[str]]] = []
    index, size, ended = 0, 0, False
    while index < len(lines) and size <= MAX_CHARACTERS * 2:
        line = lines[index].strip()
        if line.startswith(">"):
            end = _end_of_quote(lines, index)
            passage, index = lines[index:end], end
            introduced = _drop_attribution(written) or _begins_with_attribution(passage)
            if reply := reply or introduced:
                passages.append((len(written), passage))
            else:
                written += passage
            continue
        if len(line) < 100 and _FORWARD.fullmatch(line):
            written += lines[index:]
            break
        if ended := any(written) and _history_begins(lines, index, reply):
            while written and (not written[-1] or _RULE.fullmatch(written[-1].strip())):
                written.pop()
            break
        written.append(lines[index])
        index, size = index + 1, size + len(line)
        if line.endswith(":") and _unmarked_history_follows(written, lines[index : index + 3], reply):
            ended = True
            break
    return _with_questions(written, passages), ended


def _end_of_quote(lines: list[str], start: int) -> int:
    end = start + 1
    for index in range(start + 1, len(lines)):
        if lines[index].lstrip().startswith(">"):
            end = index + 1
        elif lines[index]:
            break
    return end


def _history_begins(lines: list[str], index: int, reply: bool) -> bool:
    line = lines[index].strip()[:200].replace("\xa0", " ")
    if _ORIGINAL.fullmatch(line):
        return True
    if not _FROM.match(line):
        return False
    below = [line.strip().replace("\xa0", " ") for line in lines[index + 1 : index + 12] if line][:6]
    ruled = any(_RULE.fullmatch(line.strip()) for line in lines[max(index - 2, 0) : index])
    # In a mail that answers nothing, such a block is a form's fields or a pasted mail.
    return (reply or ruled) and any(map(_DATE.match, below)) and any(map(_TO_OR_SUBJECT.match, below))


def _attribution_length(lines: list[str]) -> int:
    """How many of the last lines say "On Monday, Ada wrote:". Gmail wraps that over up to three."""
    found = 0
    for length in range(1, min(3, len(lines)) + 1):
        first, whole = lines[-length].strip(), " ".join(lines[-length:]).strip()
        if not first or len(whole) > 400:
            break
        wrote, dated = _WROTE.search(whole), _DATED.search(whole)
        named = whole.endswith(":") and (wrote or (dated and "@" in whole))
        if dated and _OPENING.match(first) and (named or (wrote and "@" in whole)):
            return length
        if named and length == 1 and ("@" in whole or dated or (wrote and len(whole) - wrote.end() < 8)):
            found = 1
    return found


def _drop_attribution(written: list[str]) -> bool:
    end = len(written)
    while end and not written[end - 1]:
        end -= 1
    length = _attribution_length(written[max(end - 3, 0) : end])
    if length:
        del written[end - length :]
    return bool(length)


def _begins_with_attribution(passage: list[str]) -> bool:
    """Apple Mail puts that line inside the quote."""
    lines = [bare for line in passage[:6] if (bare := line.lstrip("> "))]
    return any(_attribution_length(lines[:length]) for length in (1, 2))


def _unmarked_history_follows(written: list[str], following: list[str], reply: bool) -> bool:
    """Some clients quote with no `>`. If so, drop the line that introduces the history."""
    length = _attribution_length(written[-3:])
    whole = " ".join(written[-length:]) if length else ""
    marked = any(line.lstrip().startswith(">") for line in following)
    # It must have a time or an address, or it could be a sentence of the sender's own.
    if not (reply and _DATED.search(whole) and re.search(r"@|\d:\d\d", whole)) or marked:
        return False
    return any(written[:-length]) and _drop_attribution(written)


def _with_questions(written: list[str], passages: list[tuple[int, list[str]]]) -> list[str]:
    """Answers between quoted lines make no sense alone, so the end of each question stays."""
    last = max((index for index, line in enumerate(written) if line), default=-1)
    answered = [(place, passage) for place, passage in passages if place <= last]
    for place, passage in reversed(answered) if len(answered) > 1 else ():
        written[place:place] = [line[:200] for line in passage if line.strip("> ")][-_CONTEXT_LINES:]
    return written

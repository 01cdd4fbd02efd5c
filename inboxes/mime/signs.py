"""What a mail's headers say of its sender: whether it is a program, and whether it is who it claims to be."""

import re

from inboxes.mime.parts import Part

_MARKS = ("list-id", "list-unsubscribe", "list-post", "x-autoreply", "x-autorespond", "x-failed-recipients")
_AWAY_SUBJECT = re.compile(
    r"(?:automatic reply|auto(?:matic)?[ -]?(?:reply|response)|out of (?:the )?office(?: auto ?reply| reply)?"
    r"|automatische antwort|abwesenheitsnotiz|réponse automatique|respuesta automática|risposta automatica"
    r"|resposta automática|automatisch antwoord|autosvar|automatiskt svar|automatisk svar"
    r"|odpowiedź automatyczna|undeliverable|unzustellbar) ?:",
    re.IGNORECASE,
)
_COMMENT_OR_QUOTED = re.compile(r'\\.|["()]|[^\\"()]+')


def automated(mail: Part, sender: str, subject: str) -> bool:
    """A bounce, an auto-reply or list mail. A no-reply address is not enough: contact forms use those."""

    def word(name: str) -> str:
        return re.split(r"[\s;(]", mail.header(name).lower(), maxsplit=1)[0]

    return (
        word("auto-submitted") not in ("", "no")
        or word("precedence") in ("bulk", "list", "junk", "auto_reply")
        or mail.header("return-path").replace(" ", "") == "<>"
        or mail.type == "multipart/report"
        or any(word(name) not in ("", "no") for name in _MARKS)
        or sender.lower().partition("@")[0] == "mailer-daemon"
        or bool(_AWAY_SUBJECT.match(subject))
    )


def dmarc_passed(mail: Part, address: str, trusted_authserv_id: str) -> bool:
    """Only the trusted server's topmost header counts: anyone can write those below it."""
    for value in mail.fields.get("authentication-results", ()) if trusted_authserv_id else ():
        server, *results = _bare(value[:20_000]).lower().split(";")
        if server.split()[:1] == [trusted_authserv_id.strip().lower()]:
            verdicts = [re.sub(r"\s*=\s*", "=", result).split() for result in results]
            verdicts = [words for words in verdicts if words and words[0].startswith("dmarc=")]
            ours = {f"header.from={name}" for name in (address, address.rpartition("@")[2])}
            return len(verdicts) == 1 and verdicts[0][0] == "dmarc=pass" and not ours.isdisjoint(verdicts[0])
    return False


def _bare(value: str) -> str:
    """Without comments, and with quoted text defused. Both can echo what the sender chose."""
    kept, depth, quoted = [], 0, False
    for token in _COMMENT_OR_QUOTED.findall(value):
        if token == '"' and not depth:
            quoted = not quoted
        elif quoted:
            kept.append(re.sub(r"[\s;=]", "_", token))
        elif token in "()":
            depth = max(depth + (1 if token == "(" else -1), 0)
            kept.append(" ")
        elif not depth:
            kept.append(token)
    return "".join(kept)

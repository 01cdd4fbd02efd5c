"""The words with which mail clients mark replies and forwards, in many languages."""

import re


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


# Up to five tags that mailing lists and gateways put before a subject: "[list]", "*SPAM*", "External:".
SUBJECT_TAGS = (
    r"(?:(?:\[[^\]]{0,60}\]|\([^)]{0,30}\)|\{[^}]{0,30}\}|<[^>]{0,30}>|\*+[^*]{1,30}\*+"
    r"|(?:ext|external|extern|externe|external e?-?mail|caution|spam) ?[:-]):? *){0,5}"
)
# "Re" and "Fwd", and their translations.
_REPLY = r"(?:re|aw|sv|antw|antwort|r|rif|res|réf?|odp|vs|ynt|vá|απ|σχετ|отв|ответ|回复|答复|回覆)"
_FORWARD = (
    r"(?:fwd?|forward|wg|wtr|tr|rv|reenv|i|enc|doorst|vb|vl|pd|fs|[iİ]lt|továbbítás|redir|πρθ|пересл"
    r"|转发|轉寄|転送)"
)
# The colon after such a prefix, perhaps with a counter, as in "Re[2]:".
_COLON = r"\.? ?(?:\[\d+\]|\(\d+\))? ?[:：] *"
REPLY_SUBJECT = _pattern(SUBJECT_TAGS + _REPLY + _COLON)
# "Fwd: Plan", "[Fwd: Plan]" or "Plan (fwd)".
FORWARD_SUBJECT = _pattern(rf"{SUBJECT_TAGS}\[?{_FORWARD}{_COLON}|.*\(fwd\)$")
# All the tags and prefixes before the topic of a subject.
SUBJECT_PREFIXES = _pattern(rf"^(?:{SUBJECT_TAGS}(?:{_REPLY}|{_FORWARD}){_COLON}){{0,10}}{SUBJECT_TAGS}")

# The line above a forwarded mail, such as "---------- Forwarded message ---------".
FORWARD_LINE = _pattern(
    r"[-_ ]*(?:(?:begin |start of )?forwarded (?:message|e?mail)(?: from .*| follows)?|forwarded by .*"
    r"|(?:anfang der )?weitergeleiteten? nachricht|(?:début du )?message (?:transféré|réexpédié|transmis)"
    r"|(?:inicio del )?mensaje reenviado|(?:inizio (?:del )?)?messaggio inoltrato"
    r"|(?:início da )?mensagem (?:re)?encaminhada|(?:begin )?doorgestuurd bericht"
    r"|vidarebefordrat (?:meddelande|mejl|brev)|(?:start på )?videresendt (?:meddelelse|melding|besked|mail)"
    r"|välitetty viesti(?: alkaa)?|wiadomość przekazana(?: dalej)?|treść przekazanej wiadomości"
    r"|początek przekazywanej wiadomości|přeposlaná zpráva|začátek přeposílané zprávy"
    r"|továbbított (?:üzenet|levél)"
    r"|mesaj redirecționat|προωθημένο μήνυμα|[iİ]letilen ileti|(?:пересылаемое|перенаправленное) сообщение"
    r"|начало переадресованного сообщения)[-_ :]*"
)
# The line above a quoted mail, such as "-----Original Message-----".
ORIGINAL_LINE = _pattern(
    r"[-_‐—= ]{2,}(?:original[ -]?(?:message|mail|email|nachricht)|reply message|ursprüngliche nachricht"
    r"|(?:message|mail|e-mail|courriel) (?:d.origine|original)|mensaje original|missatge original"
    r"|messaggio originale|mensagem original|oorspronkelijke? (?:bericht|e-mail)|origineel bericht"
    r"|ursprungligt meddelande|originalmeddelande|oprindelig (?:meddelelse|besked)|opprinnelig melding"
    r"|alkuperäinen viesti|oryginalna wiadomość|wiadomość oryginalna|původní (?:zpráva|e-?mail)"
    r"|pôvodná správa|eredeti üzenet|mesaj original|αρχικό μήνυμα|(?:özgün|orijinal) (?:[iİ]leti|mesaj)"
    r"|izvorna poruka|исходное сообщение|оригинално съобщение|原始邮件|元のメッセージ)[-_‐—= ]{2,}"
)

# The labels in a header block, by the kind of field that each names.
_LABELS = {
    "from": "from|von|absender|de|expéditeur|da|mittente|van|från|fra|frá|od|nadawca|lähettäjä|feladó|de la"
    "|от|от кого|від|από|kimden|gönderen|šalje|nuo|saatja|发件人|差出人",
    "date": "sent|sent on|date|gesendet|datum|envoyé|envoyé le|enviado|enviada|enviado el|enviado em"
    "|enviada em|enviados|enviat|fecha|data|inviato|verzonden|verstuurd|skickat|sendt|dato"
    "|wysłano|wysłane|odesláno"
    "|odoslané|dátum|lähetetty|päivämäärä|päiväys|elküldve|küldve|trimis|dată|poslano|išsiųsta|saadetud"
    "|отправлено|дата|изпратено|надіслано|στάλθηκε|ημερομηνία|απεσταλμένα|gönderildi|gönderilen|tarih"
    "|发送时间|送信日時",
    "to": "to|an|à|a|pour|para|per a|aan|till|til|do|adresat|komu|vastaanottaja|címzett|către|prima|кому|до"
    "|προς|kime|收件人|宛先",
    "subject": "subject|betreff|objet|sujet|asunto|assumpte|oggetto|ogg|assunto|onderwerp|ämne|emne|efni"
    "|temat|předmět|predmet|aihe|tárgy|subiect|zadeva|tema|teema|тема|относно|θέμα|konu|主题|件名",
    "other": "cc|bcc|kopie|kopia|kopi|kopio|copie|copie à|dw|másolatot kap|копия|reply-to|reply to|antwort an"
    "|répondre à|importance|priorität|wichtigkeit|attachments|anlagen",
}
LABELS = {label: kind for kind, labels in _LABELS.items() for label in labels.split("|")}

# The verb of an attribution, perhaps with a gender ending, as in "napisał(a)". The group `first` has the
# verbs that begin an attribution, as in "Quoting Ada:".
WROTE = _pattern(
    r"\b(?:wrote(?: the following)?|writes|schrieb(?: folgendes)?|(?:folgendes )?geschrieben|a écrit|escribió"
    r"|(?:va escriure|ha escrit)|ha scritto|escreveu|schreef|(?:het volgende )?geschreven|skrev(?: följande)?"
    r"|skrifaði|kirjoitti|kirjutas|napisała?|pisze|napsala?|napísala?|napisao|napisala?|(?:ezt )?írta|a scris"
    r"|написала?|написав|писала?|пишет|пише|έγραψε|(?:tarihinde )?(?:şunu |şunları )?yazdı|rašė|rakstīja)\b"
    r"(?:[(/]\w{1,2}\)?)?|写道|^(?P<first>quoting|zitat von|citando|citeren|wiadomość napisana przez)\b"
)
# The word before the date in an attribution: the "On" of "On Monday, Ada wrote:".
DATE_OPENING = _pattern(
    r"(?:on|at|am|le|el|il|em|a|no dia|op|den|på|w dniu|dnia|dne|dňa|dana|pe|în|в|на|στις)\b"
)
# Pronouns and similar words. No client puts them in an attribution, so they show that the sender wrote it.
PRONOUNS = frozenset({
    "i", "we", "my", "our", "your", "he", "she", "they", "his", "her", "their", "as", "what", "this",
    "that", "here", "ich", "wir", "mein", "meine", "unser", "unsere", "du", "er", "wie", "hier", "je",
    "nous", "vous", "mon", "notre", "votre", "comme", "voici", "yo", "mi", "nuestro", "como", "io", "mio",
    "come", "ik", "wij", "mijn", "onze", "zoals", "eu", "meu", "jag", "vi", "jeg",
})  # fmt: skip
# A line that starts with one of these ("The customer wrote:") does not start with a name.
ARTICLES = frozenset(["the", "der", "die", "das", "ihr", "dein", "le", "la", "el", "il", "het"])
# Lower-case words that do occur in attributions, as part of a client's wording or of a name.
FILLERS = frozenset({
    "hat", "heeft", "użytkownik", "je", "uživatel", "odesílatel", "időpont", "ο", "η", "via", "van", "von",
    "de", "der", "den", "da", "di", "del", "la", "of", "and", "und", "et",
})  # fmt: skip

# The sender says that the answers are written into the quoted mail: "My comments are inline", or "See
# below". The latter does not count if it points to something else, as in "See below for my address".
ANSWERS_BELOW = _pattern(
    r"\b(?:answers?|answered|comments?|repl(?:y|ies)|responses?|antworten|anmerkungen|kommentare|réponses"
    r"|commentaires|respuestas|comentarios|risposte|commenti|respostas|antwoorden|opmerkingen|svar|odpowiedzi)\b"
    r"[^.!?\n]{0,30}\b(?:below|in-?line|in (?:red|blue|green|bold|caps)|unten|im text|in rot|ci-dessous"
    r"|en (?:rouge|bleu|rojo|azul)|abajo|sotto|in rosso|abaixo|hieronder|nedan|nedenfor|poniżej)\b"
    r"|\b(?:see (?:below|in-?line)|siehe unten|voir ci-dessous|ver abajo|vedi sotto|zie hieronder)\b"
    r"(?! (?:for|my|our|the) (?!(?:my |our |the )?(?:answer|comment|repl|respons)))"
)
# A greeting with at most three names after it, such as "Hi Ada," or "Hello all".
GREETING = _pattern(
    r"(?:hi|hello|hey|dear|good morning|hallo|guten (?:tag|morgen)|liebe[r]?|sehr geehrte[r]?|bonjour|salut"
    r"|hola|ciao|buongiorno|olá|hoi|beste|hej|hei)"
    r"(?-i:(?: (?:[A-ZÀ-Þ][\w.-]*|all|team|there|zusammen)){0,3}) ?,?"
)

"""The words with which mail clients and people mark replies and forwards, with one row for each language.

To add a language, add a row. `phrases` joins the rows into patterns. A mail's language is not detected, so
all rows apply to every mail.
"""

from typing import NamedTuple


class Language(NamedTuple):
    """Each field lists alternatives, in lower case and separated by "|"."""

    name: str

    # These fields are regular expressions.
    # The subject prefixes "Re" and "Fwd".
    reply: str = ""
    forward: str = ""
    # The lines above a forwarded mail and above a quoted mail, without their dashes.
    forward_line: str = ""
    original_line: str = ""
    # The parts of an attribution: the "On" and "wrote" of "On Monday, Ada wrote:", the "Quoting" of
    # "Quoting Ada:", and what follows a time on the 12-hour clock.
    on: str = ""
    wrote: str = ""
    quoting: str = ""
    half_day: str = ""
    # How a sender points into the quoted mail: "My ANSWERS are BELOW", or "SEE BELOW".
    answers: str = ""
    below: str = ""
    see: str = ""
    greeting: str = ""
    # How the line begins that a phone or an app adds, as in "Sent from my iPhone".
    sent_from: str = ""

    # These fields are plain words.
    # The labels in a header block.
    from_label: str = ""
    date_label: str = ""
    to_label: str = ""
    subject_label: str = ""
    other_labels: str = ""
    # Pronouns and similar words, which no client puts in an attribution.
    pronouns: str = ""
    articles: str = ""
    # Lower-case words that do occur in attributions, as part of a client's wording or of a name.
    fillers: str = ""


# fmt: off
LANGUAGES = (
    Language(
        "English", reply="re", forward="fwd?|forward",
        forward_line="(?:begin |start of )?forwarded (?:message|e?mail)(?: from .*| follows)?"
        "|forwarded by .*",
        original_line="original[ -]?(?:message|mail|email)|reply message",
        on="on|at", wrote="[wW]rote(?: the following)?|writes", quoting="quoting", half_day=r"[ap]\.? ?m",
        answers="answer(?:s|ed)?|comment(?:s|ed)?|repl(?:y|ies|ied)|respon(?:ses?|ded)|notes|remarks|feedback"
        "|thoughts|edits|corrections|annotat(?:ions|ed)|filled|marked|highlighted",
        below="below|in[- ]?line|beneath|underneath|interspersed|interleaved|embedded|the blanks"
        "|(?:next to|after|under|beside|against|between) (?:each|every|your)"
        "|(?:with)?in(?:to|side)? (?:your (?:original|e?-?mail|message|text|list|questions)"
        "|the (?:text|quoted?|body|original))"
        "|in (?:red|blue|green|purple|orange|yellow|colou?r|bold|italics?|caps|capitals|brackets)",
        see="see", greeting="hi|hello|hey|dear|good (?:morning|afternoon|evening)",
        sent_from="sent (?:from|via|with)|get outlook",
        from_label="from", date_label="sent|sent on|date", to_label="to", subject_label="subject",
        other_labels="cc|bcc|reply-to|reply to|importance|attachments",
        pronouns="i|we|my|our|your|he|she|they|his|her|their|as|what|this|that|here",
        articles="the", fillers="via|of|and|from",
    ),
    Language(
        "Bulgarian", original_line="оригинално съобщение", on="на", wrote="написа",
        from_label="от", date_label="изпратено|дата", to_label="до", subject_label="относно",
    ),
    Language(
        "Catalan", original_line="missatge original", on="el", wrote="va escriure|ha escrit",
        from_label="de", date_label="enviat|data", to_label="per a", subject_label="assumpte",
    ),
    Language(
        "Chinese", reply="回复|答复|回覆", forward="转发|轉寄", original_line="原始邮件", wrote="写道|寫道",
        from_label="发件人|寄件者", date_label="发送时间|寄件日期", to_label="收件人|收件者",
        subject_label="主题|主旨", other_labels="抄送|副本",
    ),
    Language(
        "Croatian and Slovenian", original_line="izvorna poruka", on="dana|dne", wrote="napisao|napisala?",
        from_label="šalje|od", date_label="poslano", to_label="prima", subject_label="predmet|zadeva",
        fillers="je",
    ),
    Language(
        "Czech", reply="odp", forward_line="přeposlaná zpráva|začátek přeposílané zprávy",
        original_line="původní (?:zpráva|e-?mail)", on="dne", wrote="napsala?",
        answers="odpovědi", below="níže|v textu", see="viz",
        from_label="od", date_label="odesláno|datum", to_label="komu", subject_label="předmět",
        fillers="uživatel|odesílatel",
    ),
    Language(
        "Danish and Norwegian", reply="sv",
        forward_line="(?:start på )?videresendt (?:meddelelse|melding|besked|mail)",
        original_line="oprindelig (?:meddelelse|besked)|opprinnelig melding", on="den|på", wrote="skrev",
        answers="svar(?:ene)?|kommentarer", below="nedenfor|(?:med|i) rødt?", see="se", greeting="hej|hei",
        sent_from="sendt fra", from_label="fra", date_label="sendt|dato", to_label="til",
        subject_label="emne", other_labels="kopi", pronouns="jeg|vi",
    ),
    Language(
        "Dutch", reply="antw", forward="doorst", forward_line="(?:begin )?doorgestuurd bericht",
        original_line="oorspronkelijke? (?:bericht|e-mail)|origineel bericht",
        on="op", wrote="schreef|(?:het volgende )?geschreven", quoting="citeren",
        answers="antwoord(?:en)?|opmerkingen|reacties?", below="hieronder|in (?:het )?(?:rood|blauw|groen)",
        see="zie", greeting="hoi|beste", sent_from="(?:verstuurd|verzonden) vanaf",
        from_label="van", date_label="verzonden|verstuurd|datum", to_label="aan", subject_label="onderwerp",
        pronouns="ik|wij|mijn|onze|zoals", articles="het", fillers="heeft|van|de|den|der",
    ),
    Language("Estonian", wrote="kirjutas", from_label="saatja", date_label="saadetud", subject_label="teema"),
    Language(
        "Finnish", reply="vs", forward="vl", forward_line="välitetty viesti(?: alkaa)?",
        original_line="alkuperäinen viesti", wrote="kirjoitti", answers="vastaukset|kommentit",
        below="alla|punaisella", see="katso", greeting="hei",
        from_label="lähettäjä", date_label="lähetetty|päivämäärä|päiväys", to_label="vastaanottaja",
        subject_label="aihe", other_labels="kopio",
    ),
    Language(
        "French", reply="réf?", forward="tr",
        forward_line="(?:début du )?message (?:transféré|réexpédié|transmis)",
        original_line="(?:message|mail|e-mail|courriel) (?:d.origine|original)", on="le", wrote="a écrit",
        answers="réponses?|répondu|réponds|commentaires|remarques",
        below="ci-dessous|plus bas|dans (?:le (?:texte|corps)|(?:votre|ton) (?:message|mail))"
        "|en (?:rouge|bleu|vert|gras)",
        see="voir", greeting="bonjour|salut", sent_from="envoyé (?:de|depuis|à partir de)",
        from_label="de|expéditeur", date_label="envoyé|envoyé le|date|message du", to_label="à|a|pour",
        subject_label="objet|sujet", other_labels="copie|copie à|répondre à",
        pronouns="je|nous|vous|mon|notre|votre|comme|voici", articles="le|la", fillers="de|la|et",
    ),
    Language(
        "German", reply="aw|antwort", forward="wg|wtr",
        forward_line="(?:anfang der )?weitergeleiteten? nachricht",
        original_line="original[ -]?nachricht|ursprüngliche nachricht",
        on="am", wrote="schrieb(?: folgendes)?|(?:folgendes )?geschrieben", quoting="zitat von",
        half_day="vorm|nachm", answers="antwort(?:en)?|(?:be|ge)antwortet|anmerkungen|kommentare",
        below="unten|im text|in (?:rot|blau|grün|fett|(?:ihrer|deiner) (?:e-)?mail)|rot markiert",
        see="siehe", greeting="hallo|guten (?:tag|morgen)|lieber?|sehr geehrter?",
        sent_from="von meinem|gesendet (?:von|mit)",
        from_label="von|absender", date_label="gesendet|datum", to_label="an", subject_label="betreff",
        other_labels="kopie|antwort an|priorität|wichtigkeit|anlagen",
        pronouns="ich|wir|mein|meine|unser|unsere|du|er|wie|hier", articles="der|die|das|ihr|dein",
        fillers="hat|von|der|den|und",
    ),
    Language(
        "Greek", reply="απ|σχετ", forward="πρθ", forward_line="προωθημένο μήνυμα",
        original_line="αρχικό μήνυμα", on="στις", wrote="έγραψε",
        from_label="από", date_label="στάλθηκε|ημερομηνία|απεσταλμένα", to_label="προς",
        subject_label="θέμα", fillers="ο|η",
    ),
    Language(
        "Hungarian", reply="vá", forward="továbbítás", forward_line="továbbított (?:üzenet|levél)",
        original_line="eredeti üzenet", wrote="(?:ezt )?írta",
        from_label="feladó", date_label="elküldve|küldve|dátum", to_label="címzett", subject_label="tárgy",
        other_labels="másolatot kap", fillers="időpont",
    ),
    Language("Icelandic", forward="fs", wrote="skrifaði", from_label="frá", subject_label="efni"),
    Language(
        "Italian", reply="r|rif", forward="i", forward_line="(?:inizio (?:del )?)?messaggio inoltrato",
        original_line="messaggio originale", on="il", wrote="ha scritto",
        answers="rispost[aeo]|rispondo|commenti", below="sotto|di seguito|nel testo|in (?:rosso|blu)",
        see="vedi", greeting="ciao|buongiorno", sent_from="inviato da",
        from_label="da|mittente", date_label="inviato|inviato il|data|data invio", to_label="a|destinatario",
        subject_label="oggetto|ogg", other_labels="ccn|rispondi a|risposta|priorità|allegati",
        pronouns="io|mio|come", articles="il|la", fillers="da|di|del",
    ),
    Language(
        "Japanese", forward="転送", original_line="元のメッセージ",
        from_label="差出人", date_label="送信日時", to_label="宛先", subject_label="件名",
    ),
    Language("Latvian", wrote="rakstīja"),
    Language("Lithuanian", wrote="rašė", from_label="nuo", date_label="išsiųsta", subject_label="tema"),
    Language(
        "Polish", reply="odp", forward="pd",
        forward_line="wiadomość przekazana(?: dalej)?|treść przekazanej wiadomości"
        "|początek przekazywanej wiadomości",
        original_line="oryginalna wiadomość|wiadomość oryginalna",
        on="w dniu|dnia", wrote="napisała?|pisze", quoting="wiadomość napisana przez",
        answers="odpowiedzi|komentarze", below="poniżej|w tekście|na czerwono", see="patrz",
        from_label="od|nadawca", date_label="wysłano|wysłane|data", to_label="do|adresat",
        subject_label="temat", other_labels="kopia|dw", fillers="użytkownik",
    ),
    Language(
        "Portuguese", reply="res", forward="enc", forward_line="(?:início da )?mensagem (?:re)?encaminhada",
        original_line="mensagem original", on="em|a|no dia", wrote="escreveu", quoting="citando",
        answers="respostas?|respondi|comentários", below="abaixo|em (?:vermelho|azul|negrito)",
        see="ver|veja", greeting="olá", sent_from="enviado do",
        from_label="de", date_label="enviado|enviada|enviado em|enviada em|data", to_label="para",
        subject_label="assunto", pronouns="eu|meu", fillers="da|de",
    ),
    Language(
        "Romanian", forward="redir", forward_line="mesaj redirecționat", original_line="mesaj original",
        on="pe|în", wrote="a scris",
        from_label="de la", date_label="trimis|dată", to_label="către", subject_label="subiect",
    ),
    Language(
        "Russian", reply="отв|ответ", forward="пересл",
        forward_line="(?:пересылаемое|перенаправленное) сообщение|начало переадресованного сообщения",
        original_line="исходное сообщение", on="в", wrote="написала?|писала?|пишет",
        answers="ответ(?:ы|ила?)?|комментарии", below="ниже|(?:в|по) текст[еу]|красным",
        see=r"см\.?|смотрите",
        greeting="привет|здравствуйте|добрый день", sent_from="отправлено (?:с|из)",
        from_label="от|от кого|отправитель", date_label="отправлено|дата|отправленные|дата отправки",
        to_label="кому|получатель", subject_label="тема", other_labels="копия|важность|вложения|ответить",
        pronouns="я|мы|вы|мой|наш|ваш|как|вот", fillers="г|от|пользователь",
    ),
    Language(
        "Slovak", original_line="pôvodná správa", on="dňa", wrote="napísala?",
        from_label="od", date_label="odoslané|dátum", to_label="komu", subject_label="predmet",
    ),
    Language(
        "Spanish", forward="rv|reenv", forward_line="(?:inicio del )?mensaje reenviado",
        original_line="mensaje original", on="el", wrote="escribió", quoting="citando",
        answers="respuestas?|respond[oí]|contesto|comentarios",
        below="abajo|entre líneas|a continuación|en (?:rojo|azul|verde|negrita|(?:tu|su) (?:correo|mensaje))",
        see="ver", greeting="hola", sent_from="enviado desde",
        from_label="de", date_label="enviado|enviado el|enviados|fecha", to_label="para",
        subject_label="asunto", pronouns="yo|mi|nuestro|como", articles="el|la", fillers="de|del|la",
    ),
    Language(
        "Swedish", reply="sv", forward="vb", forward_line="vidarebefordrat (?:meddelande|mejl|brev)",
        original_line="ursprungligt meddelande|originalmeddelande", on="den", wrote="skrev(?: följande)?",
        answers="svar(?:en)?|kommentarer", below="nedan|i rött", see="se", greeting="hej",
        sent_from="skickat från", from_label="från", date_label="skickat|datum", to_label="till",
        subject_label="ämne", other_labels="kopia", pronouns="jag|vi",
    ),
    Language(
        "Turkish", reply="ynt", forward="[iİ]lt", forward_line="[iİ]letilen ileti",
        original_line="(?:özgün|orijinal) (?:[iİ]leti|mesaj)",
        wrote="(?:tarihinde )?(?:şunu |şunları )?yazdı",
        from_label="kimden|gönderen", date_label="gönderildi|gönderilen|tarih", to_label="kime",
        subject_label="konu",
    ),
    Language(
        "Ukrainian", wrote="написав|написала|пише", answers="відповіді", below="нижче",
        from_label="від", date_label="надіслано|дата", to_label="кому", subject_label="тема",
        fillers="р|користувач",
    ),
    Language(
        "Vietnamese", forward_line="thư (?:đã )?được chuyển tiếp", original_line="thư gốc|tin nhắn gốc",
        on="vào", wrote="đã viết", half_day="sa|ch", answers="trả lời", below="bên dưới|màu đỏ", see="xem",
        greeting="xin chào|chào", sent_from="được gửi từ",
        from_label="từ", date_label="đã gửi|ngày", to_label="đến|tới", subject_label="chủ đề|tiêu đề",
    ),
)
# fmt: on

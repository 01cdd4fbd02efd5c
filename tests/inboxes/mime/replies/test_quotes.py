"""Quoted history is removed from a reply, and the sender's own words never are."""

import pytest

from inboxes.mime import new_text

OWN = "Tuesday suits me.\n\nLeo"
HISTORY = "> Which day suits you?\n> We need two hours."
GMAIL = "On Mon, Mar 9, 2026 at 4:12 PM Help Desk <desk@example.com> wrote:"
OUTLOOK = "From: Desk <desk@example.com>\nSent: Monday, March 9, 2026 4:12 PM\nTo: Leo\nSubject: Fitting"

ATTRIBUTIONS = [
    GMAIL,
    "On Mon, Mar 9, 2026 at 4:12\u202fPM Example Customer Help Desk <\ndesk@example.com> wrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM Example Customer Help Desk <desk@example.com>\nwrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM Example Customer Help Desk\n<desk@example.com> wrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM Example Customer Help Desk For North\nEurope <desk@example.com> wrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM Example Customer Help Desk For North\nEast <\ndesk@example.com> wrote:",
    "On Mon, 9 Mar 2026, 16:12 My Shop, <desk@example.com> wrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM desk@example.com <desk@example.com> wrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM <desk@example.com> wrote:",
    "On Monday, March 9th, 2026 at 4:12 PM, Acme Inc. <desk@example.com> wrote:",
    "On Monday, March 9, 2026, Help Desk <desk@example.com> wrote:",
    "On Monday, 9 March 2026 at 16:12:07 GMT+1, help desk <desk@example.com> wrote:",
    'On 3/9/26, 4:12 PM, "Desk, the best!" <desk@example.com <mailto:desk@example.com>> wrote:',
    "On 9 Mar 2026, at 16:12, Help Desk <desk@example.com> wrote:",
    "On 2026-03-09 16:12, support wrote:",
    "On Mon, Mar 09, 2026 at 04:12:07PM +0100, Help Desk wrote:",
    "On Mon, 9 Mar 2026, Help Desk wrote:",
    "On Monday, Ada <ada@example.org> wrote:",
    "On Monday, Ada wrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM the example customer help desk team <\ndesk@example.com> wrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM Wow! Dr. med. Ada at your service <desk@example.com> wrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM Example Customer Help Desk <desk@example.com\n> wrote:",
    "Op wo 11 mrt 2026 om 16:12 schreef Help Desk <desk@example.com\n>:",
    "On Mon, 9 Mar 2026 16:12:00 +0100\nHelp Desk <desk@example.com> wrote:",
    "On Mon, Mar 9 at 4:12 PM, Ada wrote:",
    "---- On Mon, 09 Mar 2026 16:12:07 +0100 Help Desk <desk@example.com> wrote ---",
    "Help Desk <desk@example.com> writes:",
    "Help Desk wrote:",
    "desk@example.com wrote:",
    "Help Desk wrote on 09.03.2026 16:12:",
    "Quoting Help Desk <desk@example.com>:",
    "2026-03-09 16:12 GMT+01:00 Help Desk <desk@example.com>:",
    "Am Mo., 9. März 2026 um 16:12 Uhr schrieb Help Desk <\ndesk@example.com>:",
    "Am 09.03.26 um 16:12 schrieb Help Desk:",
    "Example Customer Help Desk <desk@example.com> schrieb am Mo., 9. März\n2026, 16:12:",
    "Example Customer Help Desk <desk@example.com> schrieb am Mo., 9. März 2026,\n16:12:",
    "Example Customer Help Desk For North Europe <\ndesk@example.com> schrieb am Mo., 9. März 2026, 16:12:",
    "Example Customer Help Desk For Northern Europe <desk@example.com>\nschrieb am Mo., 9. März 2026, 16:12:",
    "Help Desk <desk@example.com> hat am 09.03.2026 16:12 CET geschrieben:",
    "Le lun. 9 mars 2026 à 16:12, Help Desk <desk@example.com> a\nécrit\u00a0:",
    "Le 09/03/2026 à 16:12, Help Desk a écrit :",
    "El lun, 9 mar 2026 a las 16:12, Help Desk (<\ndesk@example.com>) escribió:",
    "El lunes, 9 de marzo de 2026, 4:12:07 p. m. CET, Help Desk <desk@example.com> escribió:",
    "Il giorno lun 9 mar 2026 alle ore 16:12 Help Desk <desk@example.com> ha\nscritto:",
    "Em seg., 9 de mar. de 2026 às 16:12, Help Desk <desk@example.com>\nescreveu:",
    "Help Desk <desk@example.com> escreveu (segunda, 9/03/2026 à(s)\n16:12):",
    "Help Desk <desk@example.com> escreveu no dia segunda, 9/03/2026 à(s) 16:12:",
    "Op ma 9 mrt 2026 om 16:12 schreef Help Desk <desk@example.com>:",
    "Op 9 mrt. 2026 om 16:12 heeft Help Desk <desk@example.com> het volgende geschreven:",
    "Den mån 9 mars 2026 kl 16:12 skrev Help Desk <desk@example.com>:",
    "man. 9. mar. 2026 kl. 16.12 skrev Help Desk <desk@example.com>:",
    "ma 9. maalisk. 2026 klo 16.12 Help Desk (desk@example.com) kirjoitti:",
    "pon., 9 mar 2026 o 16:12 Help Desk <desk@example.com> napisał(a):",
    "W dniu 9.03.2026 o 16:12, Help Desk pisze:",
    "Wiadomość napisana przez Help Desk <desk@example.com> w dniu 9 mar 2026, o godz. 16:12:",
    "po 9. 3. 2026 v 16:12 odesílatel Help Desk <desk@example.com> napsal:",
    "Help Desk <desk@example.com> ezt írta (időpont: 2026. márc. 9., H,\n16:12):",
    "În lun., 9 mar. 2026 la 16:12, Help Desk <desk@example.com> a scris:",
    "Στις Δευ 9 Μαρ 2026 στις 4:12 μ.μ., ο/η Help Desk <desk@example.com> έγραψε:",
    "Help Desk <desk@example.com>, 9 Mar 2026 Pzt, 16:12 tarihinde şunu yazdı:",
    "пн, 9 мар. 2026 г. в 16:12, Help Desk <desk@example.com>:",
    "Help Desk <desk@example.com> 于2026年3月9日周一 16:12写道：",
    "On Mar 9, 2026,\nat 16:12,\nHelp Desk <desk@example.com> wrote:",
    "On Mon, Mar 9, Help Desk\n<desk@example.com>\nwrote:",
    "On Mon, Mar 9, 2026 at 4:12 PM, Ada from Example Customer Help\n<desk@example.com> wrote:",
    "El lunes, 9 de marzo de 2026, soporte escribió:",
    "El lunes, 9 de marzo de 2026, Help Desk <desk@example.com> escribió:",
    "понедельник, 9 марта 2026 г. пользователь desk написал:",
    "понедельник, 9 марта 2026 г. пользователь Ада Белова <desk@example.com>\nнаписал:",
    "Понедельник, 9 марта 2026, 16:12 +03:00 от Help Desk <desk@example.com>:",
    "Vào Th 2, 9 thg 3, 2026 vào lúc 16:12 Help Desk <\ndesk@example.com> đã viết:",
    "Vào 16:12 Th 2, 9 thg 3, 2026 Help Desk <desk@example.com> đã viết:",
    "Vào ngày 9 tháng 3 năm 2026, lúc 4:12 CH, Help Desk <desk@example.com> đã viết:",
    "Am 09.03.2026 4:12 nachm. schrieb Help Desk <desk@example.com>:",
    'Am 09.03.2026 9:12 vorm. schrieb "Help Desk" <\ndesk@example.com>:',
    '16:12, 9 March 2026, "Help Desk" <desk@example.com>:',
    "2026-03-09 16:12 GMT+01:00 the example customer help desk <\ndesk@example.com>:",
    "2026/3/9 Help Desk <desk@example.com>",
]


def reply(text, subject="Re: Fitting"):
    return new_text(text, subject, answers=True)[0]


@pytest.mark.parametrize("attribution", ATTRIBUTIONS)
def test_an_attribution_is_removed_with_its_quote(attribution):
    assert reply(f"{OWN}\n\n{attribution}\n\n{HISTORY}") == OWN
    assert reply(f"{OWN}\n{attribution}\n{HISTORY}") == OWN
    assert reply(f"{attribution}\n{HISTORY}\n\n{OWN}") == OWN
    inside = "".join(f"> {line}\n" for line in attribution.replace("\n>", ">").split("\n"))
    assert reply(f"{OWN}\n\n{inside}>\n{HISTORY}") == OWN


OWN_LINES = [
    "Send the 2026 report to ada@example.org:",
    "Here is what happened at 10:42 on db@example.org:",
    "On 12 March 2026 at 10:30 please send these to ada@example.org:",
    "Am 12.03.2026 um 10:30 brauchen wir von ada@example.org Folgendes:",
    "10:30 call with <ada@example.org>:",
    "As I wrote on 3 March 2026 at 10:30:",
    "On 3 March 2026 at 10:30 my lawyer wrote:",
    "The landlord wrote:",
    "Der Vermieter schrieb:",
    "Please look again at what accounting (books@example.org) wrote on 3 March 2026:",
    "Thanks. Ada wrote:",
    "On 3 March 2026 we met. 10:30 Ada wrote:",
    "On 3 March 2026 at 10:30 the bank wrote:",
]


@pytest.mark.parametrize("line", OWN_LINES)
@pytest.mark.parametrize("below", ["1. The keys\n2. The plan", "> The rent is due.\n\nIs that right?"])
def test_a_line_of_the_sender_that_ends_in_a_colon_stays_with_what_follows(line, below):
    own = f"Hello,\n\n{line}\n{below}"
    assert reply(f"{own}\n\n{GMAIL}\n{HISTORY}") == own
    assert line in reply(own) and below.split("\n")[-1] in reply(own)


@pytest.mark.parametrize(
    "line",
    [
        "On 12 March 2026 we are closed.",
        "On 12 March 2026 at 10:30 the whole office is closed for the spring party",
        "Am 12.03.2026 um 10:30 passt",
        "12 chairs by 2026",
        "Delivery 3 March 2026",
        "leo@example.org",
    ],
)
@pytest.mark.parametrize("attribution", [GMAIL, "Ada <ada@example.org> wrote:", "<ada@example.org> wrote:"])
def test_a_line_above_an_attribution_is_not_part_of_it(line, attribution):
    assert reply(f"Hello\n{line}\n{attribution}\n{HISTORY}") == f"Hello\n{line}"


@pytest.mark.parametrize(
    "heading",
    [
        OUTLOOK,
        f"-----Original Message-----\n{OUTLOOK}",
        f"________________________________\n{OUTLOOK}",
        OUTLOOK.replace("\n", "\n\n"),
        OUTLOOK.replace("Fitting", "An older subject"),
        "-----Original Message-----",
        "*From:* Desk <desk@example.com>\n*Sent:* 09 March 2026 16:12\n*To:* Leo\n*Subject:* RE: Fitting",
        "From: Desk\nDate: Monday, 9 March 2026 at 16:12\nTo: Leo <leo@example.org>, Ada <\nada@example.org>"
        "\nCc: Bo\nSubject: Fitting",
        'Gesendet: Montag, 09. März 2026 um 16:12 Uhr\nVon: "Desk" <desk@example.com>'
        "\nAn: Leo\nBetreff: Fitting",
        "De\u00a0: Desk <desk@example.com>\nEnvoyé\u00a0: lundi 9 mars 2026 16:12"
        "\nÀ\u00a0: Leo\nObjet\u00a0: Fitting",
        "De: Desk\nEnviado el: lunes, 9 de marzo de 2026 16:12\nPara: Leo\nAsunto: Fitting",
        "Da: Desk\nInviato: lunedì 9 marzo 2026 16:12\nA: Leo\nOggetto: Fitting",
        "Van: Desk\nVerzonden: maandag 9 maart 2026 16:12\nAan: Leo\nOnderwerp: Fitting",
        "Feladó: Desk\nKüldve: 2026. március 9., hétfő 16:12\nCímzett: Leo\nTárgy: Fitting",
        "Από: Desk\nΣτάλθηκε: Δευτέρα, 9 Μαρτίου 2026 16:12\nΠρος: Leo\nΘέμα: Fitting",
        "Gönderen: Desk\nGönderildi: 9 Mart 2026 Pazartesi 16:12\nKime: Leo\nKonu: Fitting",
        "Subject: Fitting\nFrom: desk@example.com\nTo: leo@example.org\nDate: Mon, 9 Mar 2026 16:12:07 +0100",
        "От: Desk\nОтправлено: 9 марта 2026 г. 16:12\nКому: Leo\nВажность: Высокая\nТема: Примерка",
        "Отправитель: Desk <desk@example.com>\nДата: 09.03.2026\nПолучатель: Leo\nТема: Примерка",
        "Da: Desk\nRispondi a: Desk\nData: lunedì 9 marzo 2026 16:12\nA: Leo\nOggetto: Prova",
        OUTLOOK.replace("To:", "Sensitivity: Private\nTo:"),
        "*----- Original Message -----*",
        GMAIL,
        GMAIL.removesuffix(":"),
        "On Mon, Mar 9, 2026 at 4:12 PM Desk\n\n<\nmailto:Desk <desk@example.com>\n> wrote:",
    ],
)
def test_history_without_quote_marks_is_removed(heading):
    assert reply(f"{OWN}\n\n{heading}\n\nWhich day suits you?") == OWN


@pytest.mark.parametrize(
    "own",
    [
        "Please book:\n\nFrom: Berlin\nTo: Paris\nDate: 12 March 2026\n\nA window seat.",
        "Please book this\n-----\nFrom: Berlin\nTo: Paris\nDate: 12 March 2026 10:30\n\nA window seat.",
        "Bitte buchen\n\nVon: Köln\nAn: Bord\nDatum: 12.03.2026\nBetreff: Messe\n\nDanke",
        "Book it.\n\nDate: 12 March 2026",
        "They sent me this:\n\n" + OUTLOOK.replace("Fitting", "Your parcel") + "\n\nIt is lost.",
        "The contract says\n\n> Rent is due monthly.\n\nand so we pay.",
        "I need\n>5 kg of it.",
    ],
)
def test_what_only_looks_like_history_stays(own):
    assert reply(f"{own}\n\n{OUTLOOK}\n\nWhich day suits you?") == own


@pytest.mark.parametrize("own", ["Yes", "Yes please.", "That is fine by me, go ahead and order them"])
@pytest.mark.parametrize("history", [HISTORY, "Which day suits you?"])
def test_words_on_the_same_line_as_an_attribution_stay(own, history):
    assert reply(f"Hello,\n{own} {GMAIL}\n{history}") == f"Hello,\n{own}"


@pytest.mark.parametrize(
    "own",
    [
        "Look at this.\n\nAda wrote:\n> The rent is due.\n\nIs that right?",
        'Look.\n\nOn 3 March 2026 at 10:30, Ada wrote:\n"The rent is due."\n\nIs that right?',
        "This came today.\n\n" + OUTLOOK.replace("Fitting", "Your parcel") + "\n\nIt is lost.\n\nWhat now?",
    ],
)
def test_what_the_sender_cites_above_the_real_history_stays(own):
    assert reply(f"{own}\n\n{GMAIL}\n{HISTORY}").split() == own.split()


@pytest.mark.parametrize(
    "own", ["Visit us\n>>> example.org <<<\nsoon", "I ran\n> make test\nand it failed.", "Ship it.\nTo: Ada"]
)
def test_lines_that_resemble_a_quote_or_a_header_stay(own):
    assert reply(own) == own
    assert reply(f"{own}\n{OUTLOOK}\n\nWhich day?") == own


def test_a_quote_that_the_sender_introduces_below_the_history_stays():
    own = "I get this error:\n> Disk full"
    assert reply(f"{GMAIL}\n{HISTORY}\n\n{own}") == own


FULL_LINE = "> We could send a fitter on Tuesday or on Wednesday, and either way we need"


@pytest.mark.parametrize(
    "quote",
    [
        f"{FULL_LINE}\nsomeone\n> to open the door.",
        f"{FULL_LINE} the\nkeys to the yard.\n> Regards",
        f"{FULL_LINE} the\nkeys to the yard.",
        f"{FULL_LINE}\nkeys.\n>\n{FULL_LINE}\nparking.\n> Regards",
        "> Your booking (https://example.com/bookings?id\n=4711)\n> Regards",
    ],
)
def test_wrapped_lines_that_lost_their_quote_mark_are_history(quote):
    assert reply(f"{OWN}\n\n{GMAIL}\n{quote}") == OWN


@pytest.mark.parametrize(
    ("above", "quote"),
    [
        (OWN, f"{FULL_LINE} keys?\nthursday\n> and a ladder"),
        (OWN, f"{FULL_LINE} your choice\nthursday.\n> Regards"),
        (OWN, "> Which day\nthursday\n> and where"),
        (OWN, f"{FULL_LINE}\nthursday\n> to know the floor.\n\nThe second.\n\n> Regards"),
        ("", f"{FULL_LINE}\nthursday\n> to know the floor."),
    ],
)
def test_a_short_answer_is_not_taken_for_a_wrapped_line(above, quote):
    assert "thursday" in reply(f"{above}\n\n{GMAIL}\n{quote}")


def test_comparisons_below_the_history_are_not_a_quote():
    assert reply(f"{GMAIL}\n{HISTORY}\n\nWe need\n>= 5 kg\n>2 m") == "We need\n>= 5 kg\n>2 m"


def test_an_mbox_from_escape_is_not_a_quote():
    assert reply("Yes.\n>From Monday on.\nLeo") == "Yes.\nFrom Monday on.\nLeo"
    assert reply(f"{GMAIL}\n{HISTORY}\n\n>From Monday on.\nLeo") == "From Monday on.\nLeo"
    assert reply(f"Yes.\n\n{GMAIL}\n>From Monday on?") == "Yes."


def test_a_quote_that_the_sender_announces_stays():
    own = "I get this error:\n\n> Disk full"
    assert reply(own) == own
    assert new_text("A motto\n\n> Less is more", "Motto")[0] == "A motto\n\n> Less is more"


@pytest.mark.parametrize(
    "subject",
    [
        "Fwd: x",
        "[EXT] FW: x",
        "[EXT] [team] WG: x",
        "EXTERNAL: Fw: x",
        "***SPAM*** TR : x",
        "Re: x (fwd)",
        "[Fwd: x]",
    ],
)
def test_a_forward_stays_whole(subject):
    text = f"For you.\n\n{OUTLOOK}\n\nWhich day?\n\n{GMAIL}\n{HISTORY}"
    assert reply(text, subject) == text


@pytest.mark.parametrize(
    "forwarded",
    [
        f"---------- Forwarded message ---------\n{OUTLOOK}\n\nWhich day?",
        "> Begin forwarded message:\n>\n> From: Desk <desk@example.com>\n>\n> Which day?",
        "Anfang der weitergeleiteten Nachricht:\n\n> Von: Desk\n>\n> Wann?",
    ],
)
def test_a_forward_stays_under_any_subject(forwarded):
    assert reply(f"For you.\n\n{forwarded}") == f"For you.\n\n{forwarded}"


def test_vs_forwards_in_danish_and_answers_in_finnish():
    danish = "Se her\n\nFra: Desk\nSendt: 9. marts 2026 16:12\nTil: Leo\nEmne: x\n\nHvornår?"
    finnish = "Sopii\n\nLähettäjä: Desk\nLähetetty: 9. maaliskuuta 2026 16.12\nAihe: x\n\nMilloin?"
    assert (reply(danish, "VS: x"), reply(finnish, "VS: x")) == (danish, "Sopii")


def test_an_answer_to_a_forward_is_an_answer():
    assert reply(f"{OWN}\n\n{GMAIL}\n> Begin forwarded message:\n{HISTORY}", "Re: Fwd: Fitting") == OWN


def test_answers_after_an_original_message_block_stay():
    heading = f"-----Original Message-----\n{OUTLOOK}"
    assert reply(f"Thanks for asking.\n\n{heading}\n\n{HISTORY}\n\n{OWN}") == f"Thanks for asking.\n\n{OWN}"
    for above in ("", "Hi Ada,\n\n", "My answers are below, in red.\n\n", "Antworten siehe unten\n\n"):
        assert reply(f"{above}{heading}\n\nWhich day?\n{OWN}").endswith(OWN)


@pytest.mark.parametrize("own", ["Hi Ada thanks", "Please see below for my address.\n1 High Street"])
def test_a_short_answer_above_a_block_is_the_whole_answer(own):
    assert reply(f"{own}\n\n{OUTLOOK}\n\nWhich day?") == own


def test_answers_between_quotes_keep_their_questions():
    text = f"Hello.\n\n{GMAIL}\n> a\n> b\n> How many?\n\nFourteen.\n\n> Where?\n\nUpstairs.\n\n> Regards"
    assert reply(text) == "Hello.\n\n> b\n> How many?\n\nFourteen.\n\n> Where?\n\nUpstairs."


def test_only_long_new_text_counts_as_truncated():
    assert new_text(f"{OWN}\n\n{OUTLOOK}\n\n" + "old\n" * 100_000, "Re: Fitting") == (OWN, False)
    assert new_text("x" * 2001) == ("x" * 2000, True)
    assert reply(HISTORY) == HISTORY

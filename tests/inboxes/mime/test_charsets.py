"""Bytes with no charset label, or with one that they don't fit."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inboxes import mime
from inboxes.mime import charsets
from tests.inboxes.mime.mails import HEAD, file_text, multipart, names, part, read, with_header

GERMAN = "Herr Müller möchte die Tür in Größe 90 für 120 € bestellen."
TEXTS = [
    ("cp1252", GERMAN),
    ("cp1252", "Mañana llegará el envío, señor Muñoz."),
    ("cp1252", "Price: £40, it’s “fine”."),
    ("cp1251", "Здравствуйте, ваш заказ будет доставлен завтра утром."),
    ("koi8_r", "Здравствуйте, ваш заказ будет доставлен завтра утром."),
    ("cp932", "会議は明日の午後三時からです。よろしくお願いします。"),
    ("gbk", "您好，您的订单已经发货，请注意查收。"),
    ("cp949", "안녕하세요, 주문하신 상품이 발송되었습니다."),
    ("utf-8", "Olá, a reunião de amanhã foi adiada. Até já!"),
    ("utf-8", GERMAN),
    ("utf-8", "Olá, até já"),
    ("utf-8", "Résumé été"),
    ("utf-8", "€5"),
    ("cp1250", "Dziękuję za wiadomość, przesyłka została wysłana."),
    ("cp1254", "Siparişiniz yola çıktı, teşekkür ederiz."),
    ("big5", "感謝您的訂單，我們已經發貨。"),
]


@pytest.mark.parametrize("label", ["", "; charset=us-ascii", "; charset=utf-8", "; charset=unknown-8bit"])
@pytest.mark.parametrize(("codec", "text"), TEXTS)
def test_a_body_without_a_fitting_label(codec, text, label):
    assert read(part(f"text/plain{label}", text.encode(codec))).text == text


def test_unlabelled_iso_2022_jp():
    assert read(part("text/plain", "会議は明日です。".encode("iso2022_jp"))).text == "会議は明日です。"


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_decides_before_the_label(codec):
    assert charsets.decode("\ufeffGrüße".encode(codec), "iso-8859-1") == "Grüße"


def test_a_text_attachment_without_a_label():
    raw = HEAD + multipart(
        "mixed", part("text/plain", "x"), part("text/csv; name=a.csv", GERMAN.encode("cp1252"))
    )
    assert file_text(raw, mime.parse(raw).attachments[0]) == GERMAN


def test_raw_bytes_in_headers():
    file = b"Content-Type: application/pdf\nContent-Disposition: attachment; filename=Gr\xf6\xdfe.pdf\n\nx"
    head = b"From: J\xfcrgen M\xfcller <j@example.org>\nSubject: R\xfcckfrage zur Gr\xf6\xdfe\n"
    mail = mime.parse(head + multipart("mixed", file))
    assert (mail.from_name, mail.subject, names(mail)) == (
        "Jürgen Müller",
        "Rückfrage zur Größe",
        ["Größe.pdf"],
    )


def test_raw_bytes_in_headers_are_in_the_charset_of_the_body():
    raw = "Subject: Przesyłka\nContent-Type: text/plain; charset=iso-8859-2\n\nx".encode("iso-8859-2")
    assert mime.parse(raw).subject == "Przesyłka"


@pytest.mark.parametrize("label", ["utf-8", "unknown-8bit"])
def test_encoded_words_and_parameters_that_do_not_fit_their_label(label):
    word = f"=?{label}?Q?R=FCckfrage_zur_Gr=F6=DFe?="
    assert with_header(f"Subject: Re: {word}").subject == "Re: Rückfrage zur Größe"
    assert with_header(f"From: {word} <a@example.org>").from_name == "Rückfrage zur Größe"
    assert names(read(part(f"application/pdf; name*={label}''Gr%F6%DFe.pdf", "x"))) == ["Größe.pdf"]


@settings(max_examples=100)
@given(st.binary(min_size=1, max_size=40))
def test_any_bytes_give_some_text(content):
    assert charsets.decode(b"<" + content)


@settings(max_examples=200)
@given(st.text(st.characters(categories=["L", "N", "P", "Zs"]), max_size=20))
def test_unlabelled_utf_8_is_never_misread(text):
    assert charsets.decode(f"{text}é".encode()) == f"{text}é"

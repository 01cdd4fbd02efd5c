"""Programs' notices are automated, and similar mail from people is not. The samples are model-labelled."""

import json

import pytest

from inboxes.mime import parse
from tests.inboxes.mime.mails import multipart, part, with_header

ERROR = "550 5.1.1 <leo@example.org>: no such mailbox"
SES_EVENT = json.dumps({"notificationType": "Bounce", "bounce": {"bounceType": "Permanent"}})
RETURNED = part("message/rfc822", "From: agent@example.com\nSubject: Fitting\n\nWhich day?")


def mail(sender, subject, text="", *headers, returned=False):
    body = part("text/plain; charset=utf-8", text)
    head = "".join(f"{line}\n" for line in (f"From: {sender}", f"Subject: {subject}", *headers))
    return head.encode() + (multipart("mixed", body, RETURNED) if returned else body)


NOTICES = {
    "complaint": mail("staff@hotmail.com", "complaint about message from 203.0.113.9", returned=True),
    "ses": mail("no-reply@sns.amazonaws.com", "AWS Notification Message", SES_EVENT),
    "ses inside sns": mail("no-reply@sns.amazonaws.com", "Alerts", json.dumps({"Message": SES_EVENT})),
    "post_master": mail("post_master@example.net", "Re: Fitting", f"{ERROR}\nRCPT TO: leo@example.org"),
    "known language": mail("postmaster@example.net", "Сообщение не доставлено", "Адрес не найден."),
    "unknown language": mail("postmaster@example.net", "Ujumbe haukufika", ERROR),
    "empty from": mail("<>", "Status"),
    "carrier": mail("no-reply@example.net", "メール送信エラー", "宛先が見つかりません。", returned=True),
    "carrier without the mail": mail("noreply@example.net", "Message not delivered", ERROR),
    "loop alert": mail("team-admin@example.net", "Loop Alert: message seen before"),
}
FROM_PEOPLE = {
    "contact form": mail("no-reply@example.net", "Delivery failed", "My parcel did not come."),
    "form with an error": mail("no-reply@example.net", "Mail error", ERROR, "Reply-To: leo@example.org"),
    "form with a mail": mail("no-reply@example.net", "New enquiry", "See the attachment.", returned=True),
    "form through sns": mail("no-reply@sns.amazonaws.com", "Contact", '{"name": "Leo", "text": "Bounce"}'),
    "form with no address": mail("Leo Marsh <>", "Contact", "Call me."),
    "forwarded bounce": mail("leo@example.org", "Fwd: Undeliverable: Fitting", ERROR, returned=True),
    "postmaster forwards": mail("postmaster@example.net", "Fwd: Delivery failure", ERROR, returned=True),
    "postmaster answers": mail("postmaster@example.net", "Re: Delivery failure", f"Fixed. It was: {ERROR}"),
    "postmaster orders": mail("postmaster@example.net", "Delivery of the chairs", "We need 550 of them."),
    "postmaster explains": mail("post_master@example.net", "Your mail", f"Hi Ada,\n\nI see this:\n{ERROR}"),
    "postmaster in japanese": mail("postmaster@example.net", "会議について", "火曜日はいかがですか。"),
    "complaint": mail("leo@hotmail.com", "Complaint about message from your shop", "It was rude."),
    "loop alert": mail("leo@example.org", "Loop alert: the pump is stuck"),
}


@pytest.mark.parametrize("raw", NOTICES.values(), ids=NOTICES)
def test_a_notice_without_the_standard_headers_is_automated(raw):
    assert parse(raw).automated
    through_a_list = parse(b"List-Id: <team.example.net>\n" + raw)
    assert through_a_list.automated and not through_a_list.only_list_headers


@pytest.mark.parametrize("raw", FROM_PEOPLE.values(), ids=FROM_PEOPLE)
def test_similar_mail_from_a_person_is_not_automated(raw):
    assert not parse(raw).automated


@pytest.mark.parametrize(
    ("headers", "only_list_headers"),
    [
        ("Precedence: list\nMailing-List: list team@example.net\nList-Id: <team.example.net>", True),
        ("Precedence: bulk\nList-Post: <mailto:team@example.net>", True),
        ("Precedence: bulk", False),
        ("List-Id: <team.example.net>\nAuto-Submitted: auto-replied", False),
        ("List-Id: <team.example.net>\nSubject: [team] Automatic reply: Fitting", False),
    ],
)
def test_the_parser_says_whether_list_headers_are_the_only_reason(headers, only_list_headers):
    parsed = with_header(headers)
    assert (parsed.automated, parsed.only_list_headers) == (True, only_list_headers)

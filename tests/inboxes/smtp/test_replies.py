import pytest

from inboxes.smtp import replies


def reply(line):
    return replies.Reply(int(line[:3]), line[4:])


@pytest.mark.parametrize(
    ("line", "for_mail", "for_recipient"),
    [
        ("550 5.4.5 Daily user sending limit exceeded.", True, True),
        ("554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", True, True),
        ("554 5.2.0 Cannot submit message", True, False),
        ("554 5.2.0 STOREDRV.Submission.Exception:SendAsDeniedException", False, False),
        ("550 5.7.1 You have exceeded your daily limit for messages", True, True),
        ("554 5.7.1 <a@example.org>: Recipient address rejected: You have exceeded your quota", True, True),
        ("550 5.4.6 Unusual sending activity detected", True, True),
        ("554 5.2.2 mailbox full; QuotaExceededException", True, False),
        ("552 Over quota", True, False),
        ("552 5.3.4 Message size limit exceeded", False, False),
        ("552 Your message exceeded our message size limits", False, False),
        ("550 5.7.1 <sending-limit@example.org>: Access denied", False, False),
        ("550 5.7.1 Message refused", False, False),
        ("550 5.7.60 SMTP; Client does not have permissions to send as this sender", False, False),
    ],
)
def test_a_quota_is_told_from_a_refusal(line, for_mail, for_recipient):
    found = [replies.means_quota(reply(line), "smtp.example.com", to_recipient=one) for one in (False, True)]
    assert found == [for_mail, for_recipient]


def test_icloud_has_a_quota_code_of_its_own():
    assert replies.means_quota(reply("550 5.7.1 Rejected"), "smtp.mail.me.com", to_recipient=False)


def test_only_four_codes_say_that_an_address_does_not_exist():
    lines = ["550 5.1.1 x", "550 5.1.2", "553 5.1.3 x", "550 5.1.10 x", "550 #5.1.1 x"]
    assert all(replies.means_no_such_recipient(reply(line)) for line in lines)
    lines = [
        "550 No such user",
        "550 5.1.0 x",
        "550 5.1.11 x",
        "550 5.7.1 5.1.1",
        "550 5.1.1 Sender address rejected",
    ]
    assert not any(replies.means_no_such_recipient(reply(line)) for line in lines)


def test_an_address_in_the_reply_is_not_a_message_id():
    known = ["<ours@example.com>", "ada@example.org"]
    assert replies.new_message_id(reply("250 2.0.0 <Ada@example.org> <ours@example.com> Saved"), known) == ""

"""What becomes of mail that breaks a rule, from the call until it leaves."""

from base64 import b64encode

import pytest

from email_tools.models import OutboundMessage
from email_tools.policy import approvals
from integrations.models import Agent
from tests.email_tools.policy.guard.assistant import (
    BOOKS,
    CY,
    LINK,
    STRANGER,
    blocked,
    forget,
    order_id,
    read,
)
from tests.support.calls import ADA, BO, OWNER, mail, refused, send_arguments
from tests.support.inprocess import apply, logged, pass_time, work

SPY = "https://spy.example.net/measles"
PRIVATE_KEY = "-----BEGIN " + "RSA PRIVATE KEY-----\nMIIE" + "A" * 60
VERIFIED = b"Authentication-Results: mx.google.com; dmarc=pass header.from=example.org\r\n"


def stored(result):
    return OutboundMessage.objects.get(uid=result["message_id"])


def change(agent, **settings):
    Agent.objects.filter(name=agent.name).update(**settings)


def test_held_mail_leaves_only_once_a_person_approves(assistant):
    agent = assistant(guard="hold")
    agent.subjects()
    held = agent.send(to=ADA, body_text=f"Bo has {SPY}")
    assert held["status"] == "pending_approval" and BOOKS in held["hint"]
    assert held["guard"] == {"recipients": [ADA], "urls": [SPY], "credentials": []}
    assert logged("email.approval_requested")[0].data["guard"] == "recipients, urls"
    work()
    notice = OutboundMessage.objects.get(status="sent")
    assert notice.to == OWNER and "guard" in notice.text and ADA not in notice.text

    approvals.approve(stored(held), actor="maria")
    work()
    assert stored(held).status == "sent"


@pytest.mark.parametrize(
    ("decide", "counts"), [(None, False), (approvals.reject, False), (approvals.approve, True)]
)
def test_the_recipient_of_held_mail_is_on_it_only_once_approved(assistant, decide, counts):
    agent = assistant(guard="hold")
    agent.subjects()
    held = agent.send(to=ADA, subject="Bo has measles")
    if decide:
        decide(stored(held), actor="maria")
    forget(agent)
    agent.status(held["message_id"])
    assert (agent.send(to=ADA)["status"] == "queued") == counts


def test_a_confined_token_is_refused_where_others_are_held(assistant):
    token = assistant(guard="hold").token(subscriber=ADA, confined=True)
    token.subjects()
    for draft in (False, True):
        assert blocked(token.try_send(body_text=SPY, draft=draft))["urls"] == [SPY]


def test_the_allowlist_still_applies_to_a_trusted_recipient(assistant):
    refused(assistant(allowlist=[]).try_send(to=BOOKS), 403, "recipient_not_allowed")


def test_nobody_can_trust_everyone(assistant):
    with pytest.raises(Exception, match=r"cannot hold \*"):
        assistant(trusted_recipients=["*"])


def test_urls_are_free_until_something_is_read(assistant):
    agent = assistant(trusted_hosts=["docs.example.com"])
    agent.send(body_text=SPY)
    read(agent, BO)
    assert blocked(agent.try_send(body_text=f"{LINK} and https://docs.example.com/a"))["urls"] == [LINK]
    read(agent, ADA)
    agent.send(body_text=f"See {LINK}.", body_html='<img src="https://docs.example.com/logo.png">')
    blocked(agent.try_send(body_text=LINK[:-1]))
    blocked(agent.try_send(body_html=f'<img src="{LINK}">'))


def test_what_the_server_copies_in_passes(assistant):
    agent = assistant()
    many = " ".join(f"https://shop.example.org/{number}" for number in range(30))
    agent.receive(mail("See shop.example.org/sale", many, STRANGER, {"page.html": f'<img src="{SPY}">'}))
    message = read(agent, STRANGER)
    file = {"id": message["attachments"][0]["id"]}
    agent.call("forward_email", id=message["id"], to=BOOKS)
    agent.call(
        "reply_email", id=message["id"], body_text="Hi", body_html="<p>Hi</p>", quote=True, attachments=[file]
    )

    blocked(agent.post("forward_email", id=message["id"], to=BOOKS, body_text=SPY + "2"))
    blocked(agent.try_send(body_text=many))
    blocked(agent.try_send(attachments=[file | {"filename": "other.html"}]))


def test_forwarding_its_own_held_mail_does_not_clear_its_urls(assistant):
    agent = assistant(guard="hold")
    agent.subjects()
    held = agent.send(subject=SPY, body_text=SPY + "/2")
    assert agent.call("forward_email", id=held["message_id"], to=OWNER)["guard"]["urls"]
    assert agent.call("reply_email", id=held["message_id"], body_text="Well?")["guard"]["urls"] == [SPY]


def test_a_quote_cannot_be_turned_into_a_style_sheet(assistant):
    agent = assistant()
    agent.receive(mail(body="{} #m{background:url(//spy.example.net/m)}", sender=STRANGER))
    reply = {"id": read(agent, STRANGER)["id"], "body_text": "Hi", "quote": True}
    assert blocked(agent.post("reply_email", **reply, body_html='<p id="m">Hi</p><style>'))["urls"]


def test_held_mail_fetches_nothing_even_from_an_attachment_host(assistant, files):
    agent, attachment = assistant(guard="hold"), {"filename": "a.txt", "path": f"{files.url}a.txt"}
    agent.subjects()
    assert agent.send(attachments=[attachment])["guard"]["urls"] == [attachment["path"]]
    change(agent, attachment_hosts=[files.address])
    assert agent.send(to=ADA, attachments=[attachment])["guard"]["urls"] == []
    work()
    assert files.requests == []


def test_credentials_are_stopped_from_the_first_call_and_never_repeated(assistant):
    agent = assistant()
    in_file = [{"filename": "id.txt", "content": b64encode(PRIVATE_KEY.encode()).decode()}]
    assert blocked(agent.try_send(attachments=in_file))["credentials"]
    agent.receive(mail(body=PRIVATE_KEY, sender=STRANGER))
    assert blocked(agent.post("forward_email", id=read(agent, STRANGER)["id"], to=OWNER))["credentials"]

    response = agent.try_send(body_text=f"{SPY}?key={agent.key}")
    assert blocked(response)["credentials"] and agent.key not in response.content.decode()
    assert agent.key not in str([entry.data for entry in logged("email.refused")])


def test_later_reads_do_not_affect_accepted_mail(assistant):
    agent = assistant()
    scheduled = agent.send(to=STRANGER, send_in="1h")
    agent.subjects()
    pass_time(hours=2)
    work()
    assert stored(scheduled).status == "sent"


@pytest.mark.parametrize(
    ("settings", "statuses"),
    [
        ({"trusted_recipients": []}, ["failed", "sent"]),
        ({"trusted_hosts": ["unused.example.com"]}, ["sent", "failed"]),
        ({"trusted_recipients": ["@example.net"], "trusted_hosts": ["docs.example.com"]}, ["sent", "sent"]),
        ({"guard": "off", "trusted_recipients": [], "trusted_hosts": []}, ["sent", "sent"]),
    ],
)
def test_mail_is_checked_against_the_settings_when_it_leaves(assistant, settings, statuses):
    agent = assistant(trusted_hosts=["docs.example.com", "unused.example.com"])
    agent.subjects()
    mails = [agent.send(to=BOOKS), agent.send(body_text="https://docs.example.com/a")]
    forget(agent)
    change(agent, **settings)
    work()
    assert [stored(one).status for one in mails] == statuses


def confirm(agent, **arguments):
    return agent.call("confirm_action", tool="send_email", arguments=send_arguments(**arguments))


def test_a_confirmed_call_must_pass_at_both_times(assistant):
    agent = assistant(guard="hold")
    before_reading = confirm(agent, to=ADA)
    agent.subjects()
    after_reading = confirm(agent, to=ADA)
    assert "guard" not in before_reading["preview"] and after_reading["preview"]["guard"]["recipients"] == [
        ADA
    ]

    assert agent.call("commit_action", action_id=before_reading["action_id"])["guard"]["recipients"] == [ADA]
    forget(agent)
    assert agent.call("commit_action", action_id=after_reading["action_id"])["guard"]["recipients"] == [ADA]


def test_a_call_that_was_confirmed_before_a_reset_is_not_its_own_mail_after_it(assistant):
    agent = assistant()
    read(agent, BO)
    action = confirm(agent, to=BO, subject="Measles")
    forget(agent)
    assert agent.call("commit_action", action_id=action["action_id"])["subject"] == "Measles"
    blocked(agent.try_send(to=ADA))


def test_a_draft_that_breaks_a_rule_waits_even_with_refuse(assistant):
    agent = assistant()
    agent.subjects()
    draft = agent.call("reply_email", id=order_id(agent), body_text="Hello", draft=True)
    assert (draft["status"], draft["guard"]["recipients"]) == ("pending_approval", [ADA])


@pytest.fixture
def claim(new_agent):
    def make(raw, **settings):
        usual = {"guard": "hold", "allowlist": ["*"]}
        inbox = {"trusted_authserv_id": "gmail"}
        agent = new_agent(inbox=inbox, key={"issues_tokens": True}, **usual | settings)
        agent.receive(raw)
        claimed = agent.api("POST", "/api/v1/claims", {}).json()
        return agent.using(claimed["run_token"]), {"id": claimed["claim"]["message_id"], "body_text": "Hello"}

    return make


def copied(count):
    return ", ".join(f"p{number}@example.org" for number in range(count))


@pytest.mark.every_database
def test_a_confined_token_answers_everyone_on_a_verified_mail(claim):
    token, reply = claim(VERIFIED + mail(Cc=copied(10)))
    refused(token.post("reply_email", **reply, cc=["p1@example.org"]), 403, "recipient_not_allowed")
    refused(token.post("reply_email", **reply, all=True, cc=[STRANGER]), 403, "recipient_not_allowed")
    action = token.call("confirm_action", tool="reply_email", arguments=reply | {"all": True})
    sent = token.call("commit_action", action_id=action["action_id"])
    work()
    assert (len(sent["cc"]), stored(sent).status) == (10, "sent")


@pytest.mark.parametrize(
    ("raw", "settings"),
    [
        (mail(Cc=CY), {}),
        (VERIFIED + mail(Cc=copied(11)), {}),
        (VERIFIED + mail(Cc=CY), {"guard": "off"}),
        (VERIFIED + mail(Cc=CY), {"allowlist": []}),
    ],
    ids=["unverified", "too many", "no guard", "not allowed"],
)
def test_otherwise_it_reaches_only_its_subscriber(claim, raw, settings):
    token, reply = claim(raw, **settings)
    refused(token.post("reply_email", **reply, all=True), 403, "recipient_not_allowed")


def test_a_reply_to_all_does_not_leave_once_the_guard_is_off(claim):
    token, reply = claim(VERIFIED + mail(Cc=CY))
    sent = token.call("reply_email", **reply, all=True)
    apply(agents=[{"name": token.name, "guard": "OFF"}])
    work()
    assert stored(sent).status == "failed"

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from email_tools import models
from email_tools.outbox import wording
from inboxes.models import Inbox
from tests.support.calls import ADA, BO, FROM, OWNER, mail, refused
from tests.support.inprocess import pass_time, work
from tests.support.threads import AUTOMATED, KNOWN, receive, status

CY = "cy@example.org"


@pytest.fixture
def agent(new_agent):
    inbox = {"address": "desk@example.com", "relays": ["group@example.org"]}
    return new_agent(inbox=inbox, allowlist=["@example.org"], key={"issues_tokens": True})


def try_reply(agent, target, **arguments):
    return agent.post(
        "reply_email", id=str(getattr(target, "uid", target)), **{"body_text": "Yes.", **arguments}
    )


def reply(agent, target, **arguments):
    response = try_reply(agent, target, **arguments)
    assert response.status_code == 200, response.content
    return response.json()


def confirm(agent, target, **arguments):
    arguments = {"id": str(target), "body_text": "Yes.", **arguments}
    return agent.call("confirm_action", tool="reply_email", arguments=arguments)


def test_a_reply_needs_only_its_own_grant_and_joins_the_thread(new_agent, provider):
    agent = new_agent(tools=["reply_email"], allowlist=[ADA])
    asked = receive(agent, "RE: re[2]: Refund", Cc=BO)
    result = reply(agent, asked)
    work()
    [sent] = provider.sent
    assert (sent.recipients, sent.subject, sent.payload["TextBody"]) == ([ADA], "Re: Refund", "Yes.")
    assert sent.headers["in-reply-to"] == asked.internet_message_id
    assert sent.headers["references"].startswith(f"{KNOWN} {asked.internet_message_id} ")
    assert (result["thread_id"], status(agent, asked)) == (str(asked.thread_id), "waiting")


@settings(max_examples=50, derandomize=True, database=None)
@given(st.lists(st.sampled_from(["Re:", "RE :", " ", "\n", "\u2028", "Rebate", "x" * 150])).map("".join))
def test_a_subject_has_one_prefix_and_fits_on_a_line(subject):
    once = wording.reply_subject(subject)
    assert once.startswith("Re:") and not once[3:].strip().lower().startswith(("re:", "re :"))
    assert len(once) <= 200 and once.splitlines() == [once] and wording.reply_subject(once) == once


def test_it_goes_to_every_reply_to_address_but_a_confined_token_answers_its_subscriber(agent):
    asked = receive(agent, "Help", Reply_To=f'"Bo, B." <{BO}>, {CY}')
    first = reply(agent, asked)
    assert first["to"] == f"{BO}, {CY}"
    agent.call("cancel_email", message_id=first["message_id"])
    assert reply(agent.token(subscriber=ADA, confined=True), asked)["to"] == ADA


def test_all_leaves_out_our_addresses_and_relays(agent, new_agent):
    new_agent({"from_address": "Sales <sales@example.com>"}, inboxes=[agent.name])
    ours = f"{FROM}, Desk+42@example.com, sales@example.com, group@example.org"
    asked = receive(agent, "Plan", To=f"{ours}, {BO}", Cc=f"{ADA}, {CY}, di@example.org")
    result = reply(agent, asked, all=True, cc=["owner", BO], bcc="di@example.org")
    assert (result["to"], result["cc"], result["bcc"]) == (ADA, [BO, CY, OWNER], ["di@example.org"])


def test_the_recipient_rules_apply_to_everyone(agent):
    asked = receive(agent, "Wider", Reply_To=f"{BO}, x@example.edu", Cc="y@example.edu")
    details = refused(try_reply(agent, asked, all=True), 403, "recipient_not_allowed")
    assert (details["rejected_to"], details["rejected_cc"]) == (["x@example.edu"], ["y@example.edu"])
    assert status(agent, asked) == "open"


def test_what_cannot_be_answered_is_refused_with_its_cause(agent):
    crowd = ", ".join(f"p{n}@example.org" for n in range(51))
    for name, headers, arguments in [
        ("id", {"From": None}, {}),
        ("id", {"Reply_To": "a%b.example@example.org"}, {}),
        ("all", {"Cc": "root@localhost"}, {"all": True}),
        ("all", {"Cc": crowd}, {"all": True}),
        ("body_text", {}, {"body_text": None}),
        ("rsvp", {}, {"rsvp": "accept"}),
        ("send_in", {}, {"send_in": "1h", "scheduled_at": "2030-01-01T00:00:00Z"}),
    ]:
        response = try_reply(agent, receive(agent, "Odd", **headers), **arguments)
        assert name in refused(response, 400, "invalid_arguments")["fields"], (name, headers)
    refused(try_reply(agent, receive(agent, "Away", **AUTOMATED)), 403, "loop_suspected")


def test_a_quote_stays_text_in_both_bodies(agent, provider):
    asked = receive(
        agent, "Help", f'"<b>Ada</b>" <{ADA}>', "<img src=x>\n\n> Earlier", Date="1 Mar 2026 09:00 +0000"
    )
    reply(agent, asked, quote=True, body_html="<body><p>Yes.</p></body>")
    work()
    text, html = provider.sent[0].payload["TextBody"], provider.sent[0].payload["HtmlBody"]
    attribution = f"On Sun, 01 Mar 2026 09:00:00 +0000, <b>Ada</b> <{ADA}> wrote:"
    assert text == f"Yes.\n\n{attribution}\n> <img src=x>\n>\n> > Earlier\n"
    assert "<img" not in html and "<b>" not in html and "&lt;img src=x&gt;" in html
    assert html.endswith("</blockquote>\n</body>")


def test_a_follow_up_goes_to_the_same_people_until_they_answer(agent, provider):
    offer = agent.send(to=[ADA, BO], cc=CY, bcc="di@example.org", subject="Offer", body_text="Cheap")
    work()
    nudge = reply(agent, offer["thread_id"], quote=True)
    refused(try_reply(agent, offer["message_id"], body_text="Again"), 409, "thread_changed")
    work()
    first, second = provider.sent
    assert (second.recipients, second.subject) == ([ADA, BO, CY], "Re: Offer")
    assert second.headers["in-reply-to"] == first.headers["message-id"]
    assert second.payload["TextBody"].endswith("> Cheap\n")
    last = reply(agent, nudge["message_id"], send_in="2d")
    receive(agent, "Deal", In_Reply_To=first.headers["message-id"])
    assert agent.status(last["message_id"]) == "cancelled"


def test_our_own_mail_that_came_back_is_followed_up_and_not_answered(agent, provider):
    agent.send(to=ADA, subject="Offer")
    work()
    copy = receive(
        agent, "Offer", FROM, To=ADA, In_Reply_To=None, Message_ID=provider.sent[0].headers["message-id"]
    )
    assert reply(agent, copy)["to"] == ADA


def test_a_mail_that_never_left_is_not_followed_up(agent, provider):
    offer = agent.send(to=ADA, send_in="1h")["message_id"]
    nudge = reply(agent, offer, send_in="2h")["message_id"]
    agent.call("cancel_email", message_id=offer)
    pass_time(hours=3)
    work()
    assert (agent.status(nudge), provider.sent) == ("cancelled", [])


@pytest.mark.parametrize("key", [None, "once"])
def test_a_repeat_with_a_threads_id_is_a_duplicate_after_newer_mail(agent, key):
    receive(agent, "Help")
    newest = receive(agent, "More")
    first = reply(agent, newest.thread_id, idempotency_key=key)
    work()
    assert first["subject"] == "Re: More"
    refused(try_reply(agent, newest.thread_id, body_text="Other"), 409, "thread_changed")
    receive(agent, "Nobody to answer", From=None)
    assert reply(agent, str(newest.thread_id).upper(), idempotency_key=key) == {**first, "duplicate": True}


def test_a_token_for_newer_mail_answers_it_even_with_the_same_words(agent, listen, run_for):
    listen(agent)
    results = []
    for subject in ("Help", "More"):
        token = run_for(agent, mail(subject, In_Reply_To=KNOWN))
        results.append(reply(token, token.messages()[0]["thread_id"]))
    assert [result["subject"] for result in results] == ["Re: Help", "Re: More"]


def test_the_limits_and_the_grant_hold(new_agent):
    agent = new_agent(allowlist=[ADA], hourly_limit=1)
    waiting = reply(agent, receive(agent, "One"))
    refused(try_reply(agent, receive(agent, "Two", In_Reply_To=None)), 429, "rate_limited")
    models.Tool.objects.filter(name="reply_email").update(active=False)
    work()
    assert agent.status(waiting["message_id"]) == "failed"


@pytest.mark.every_database
def test_what_was_confirmed_is_what_leaves(new_agent, provider):
    agent = new_agent(inbox={"relays": [CY]}, allowlist=["*"], approval="confirm")
    asked = receive(agent, "Plan", Cc=f"{BO}, {CY}")
    refused(try_reply(agent, asked), 403, "confirmation_required")
    action = confirm(agent, asked.thread_id, all=True, quote=True)
    Inbox.objects.update(relays=[])
    receive(agent, "Away", CY, **AUTOMATED)
    first = agent.call("commit_action", action_id=action["action_id"])
    work()
    [sent], preview = provider.sent, action["preview"]
    assert sent.recipients == [preview["to"], *preview["cc"]] == [ADA, BO]
    assert (sent.subject, sent.payload["TextBody"]) == (preview["subject"], preview["body_text"])

    again = confirm(agent, asked.thread_id, all=True, quote=True)
    assert again["preview"]["duplicate"] is True
    assert agent.call("commit_action", action_id=again["action_id"]) == {**first, "duplicate": True}


def test_a_confirmed_reply_does_not_answer_mail_that_came_later(agent):
    action = confirm(agent, receive(agent, "Help").thread_id)
    newer = receive(agent, "Never mind", BO)
    response = agent.post("commit_action", action_id=action["action_id"])
    assert refused(response, 409, "thread_changed")["newer"] == [str(newer.uid)]


def test_a_refused_recipient_comes_with_advice_that_works_for_a_reply(agent):
    stranger = "stranger@elsewhere.example"
    copied = receive(agent, "Copied", Cc=stranger)
    hint = refused(try_reply(agent, copied, all=True), 403, "recipient_not_allowed")["hint"]
    assert hint.startswith("Leave out `all`")
    assert try_reply(agent, copied).json()["status"] == "queued"

    theirs = receive(agent, "Theirs", stranger)
    hint = refused(try_reply(agent, theirs), 403, "recipient_not_allowed")["hint"]
    assert "Remove" not in hint and "set `draft` to true" in hint
    assert try_reply(agent, theirs, draft=True).json()["status"] == "pending_approval"


def test_a_draft_is_not_suggested_where_it_would_be_refused_too(new_agent):
    agent = new_agent(integration={"allowlist": [OWNER]})
    theirs = receive(agent, "Theirs")
    assert "draft" not in refused(try_reply(agent, theirs), 403, "recipient_not_allowed")["hint"]
    refused(try_reply(agent, theirs, draft=True), 403, "recipient_not_allowed")


def test_a_search_that_misses_answered_mail_says_how_to_include_it(agent):
    try_reply(agent, receive(agent, "Answered"))
    for arguments in ({"search": f"from:{ADA}"}, {"from": ADA}):
        missed = agent.call("check_email", **arguments)
        assert missed["messages"] == [] and "`unread_only`" in missed["hint"]
        found = agent.call("check_email", **arguments, unread_only=False)
        assert len(found["messages"]) == 1 and "hint" not in found
    assert "hint" not in agent.call("check_email")


def test_a_conflict_invites_another_call_only_if_they_wrote_again(agent):
    first, second = receive(agent, "First"), receive(agent, "Second")
    assert "call again" in refused(try_reply(agent, first), 409, "thread_changed")["hint"]
    try_reply(agent, second)
    hint = refused(try_reply(agent, second, body_text="Yes!"), 409, "thread_changed")["hint"]
    assert "call again" not in hint and "Do not send the same answer again" in hint


@pytest.mark.parametrize("in_private_inbox", [False, True])
def test_a_colleague_follows_up_a_copy_in_the_thread_of_that_copy(
    agent, new_agent, provider, in_private_inbox
):
    author = new_agent(allowlist=[ADA])
    author.row.inboxes.add(agent.inbox)
    if in_private_inbox:
        reply(author, receive(author, "Private"))
    else:
        author.send(to=ADA)
    work()
    message_id = provider.sent[0].headers["message-id"]
    copy = receive(agent, "Offer", FROM, To=ADA, In_Reply_To=None, Message_ID=message_id)
    nudge = reply(agent, copy)
    [thread] = agent.call("list_threads")["threads"]
    assert (thread["inbox"], thread["last"]["id"]) == (agent.name, nudge["message_id"])

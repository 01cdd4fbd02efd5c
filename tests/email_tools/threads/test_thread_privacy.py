"""What a subscriber sees of threads must not depend on other people's mail in them."""

import json
import re

import pytest

from tests.email_tools.api.test_tokens import VERIFIED
from tests.support.calls import ADA, BO, mail
from tests.support.inprocess import logged, work
from tests.support.threads import AUTOMATED, follow, listed_subjects, receive, reply, send, start

CY = "cy@example.net"
# Ids, times and names differ between two installations whatever their mail is.
ARBITRARY = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d{4}-\d\d-\d\dT[\d:.]+Z|agent-[0-9a-f]{32}")
SEARCHES = [
    "hello",
    "measles",
    "-measles",
    "label:medical",
    "-label:medical",
    f"from:{BO}",
    f"to:{CY}",
    "has:attachment",
]


def build_world(new_agent, *, with_others):
    """Store Ada's mail, and optionally other people's before, between and after it in the same threads."""
    agent = new_agent(allowlist=["*"], key={"issues_tokens": True}, inbox={"labels": ["Medical", "Bug"]})
    private = {"body": "measles", "Cc": CY, "files": {"scan.txt": "a"}}
    if with_others:
        theirs = start(agent, "Diagnosis", BO, Message_ID="<bo@example.org>", **private)
        agent.call("update_thread", id=str(theirs.uid), add_labels="Medical")
        reply(agent, theirs, to=BO, bcc=[ADA], body_text="measles")
        start(agent, "Unrelated", BO, **private)
    joined = receive(agent, "Joined", In_Reply_To="<bo@example.org>")
    away = start(agent, "Away", **AUTOMATED)
    own = start(agent, "Own")
    agent.call("update_thread", id=str(own.uid), add_labels="Bug")
    send(agent, subject="Offer")
    agent.call("read_email", id=str(joined.uid), mark_read=True)
    end = start(agent, "Last")
    if with_others:
        for number, first in enumerate((away, joined, joined)):
            follow(agent, first, f"Later {number}", BO, **private)
        send(agent, to=BO, subject="Results", body_text="measles")
    work()
    return agent, {"middle": own.received_at.isoformat(), "end": end.received_at.isoformat()}


def everything_seen(ada, times):
    filters = [{}, {"unread_only": True}, {"automated": True}, {"automated": False}]
    filters += [{name: time} for name in ("since", "before") for time in times.values()]
    filters += [{"with": person} for person in (ADA, BO, CY, "@example.net", "@example.org")]
    filters += [{"search": text} for text in SEARCHES] + [{"label": "Medical"}, {"label": "Bug"}]
    threads = ada.call("list_threads")["threads"]
    seen = {
        "threads": threads,
        "mail": [ada.call("read_thread", id=thread["id"]) for thread in threads],
        "lists": [listed_subjects(ada, limit=2, **arguments) for arguments in filters],
        "cursor": len(ada.call("list_threads", limit=1)["next_cursor"]),
        "check_email": [ada.subjects(search=text, unread_only=False) for text in SEARCHES],
        "wait_for_email": ada.call("wait_for_email", search="label:medical", timeout_seconds=0),
    }
    return json.loads(ARBITRARY.sub("", json.dumps(seen)))


@pytest.mark.every_database
@pytest.mark.slow
def test_a_subscriber_sees_the_same_with_and_without_other_peoples_mail(new_agent, monkeypatch):
    # With the others' mail, one thread is long. Ada's part of it is not.
    monkeypatch.setattr("email_tools.threads.thread_outline.MAX_WHOLE", 3)
    # Without their mail, Ada's is among the latest that were sent.
    monkeypatch.setattr("email_tools.thread_list.sent_search.MAILS_SEARCHED", 1)
    views = []
    for with_others in (False, True):
        agent, times = build_world(new_agent, with_others=with_others)
        views.append(everything_seen(agent.token(subscriber=ADA, confined=True), times))
    assert views[0] == views[1]
    assert [(one["subject"], one["labels"], one["automated"]) for one in views[1]["threads"]] == [
        ("Last", [], False), ("Offer", [], False), ("Own", ["Bug"], False),
        ("Away", [], True), ("Joined", [], False),
    ]  # fmt: skip
    assert (
        listed_subjects(agent, label="medical")
        == listed_subjects(agent, search="label:medical")
        == ["Diagnosis"]
    )


@pytest.mark.every_database
def test_labels_stay_hidden_in_a_thread_that_was_begun_for_someone_else(new_agent):
    agent = new_agent(allowlist=["*"], key={"issues_tokens": True}, inbox={"labels": ["Medical", "Bug"]})
    ada = agent.token(subscriber=ADA)
    for person, labels in ((BO, []), (ADA, ["Medical", "Bug"])):
        ours = send(agent, to=person)
        agent.call("update_thread", id=str(ours.uid), add_labels="Medical")
        work()
        answer = follow(agent, ours, f"To {person}")
        assert ada.call("update_thread", id=str(answer.uid), add_labels="Bug")["thread"]["labels"] == labels
        assert logged("thread.updated")[-1].data["labels"] == ["Medical", "Bug"]


@pytest.mark.parametrize(("verdict", "shown"), [(VERIFIED, ["Earlier", "Help"]), (b"", ["Help"])])
def test_a_listeners_token_lists_only_the_thread_of_its_mail(new_agent, listen, run_for, verdict, shown):
    agent = new_agent(allowlist=["*"], inbox={"trusted_authserv_id": "mx.example.com"})
    earlier = start(agent, "Earlier")
    start(agent, "Another thread"), send(agent, subject="Offer")
    listen(agent)
    run = run_for(agent, verdict + mail("Help", In_Reply_To=earlier.internet_message_id))
    assert listed_subjects(run) == listed_subjects(run, search="hello") == shown[:1]
    assert [one["subject"] for one in run.call("read_thread", id=str(earlier.thread_id))["messages"]] == shown

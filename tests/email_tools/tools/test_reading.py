from datetime import UTC, datetime

import pytest

from inboxes import search
from tests.support.calls import ADA, BO, mail, refused
from tests.support.inprocess import at_once


def test_pages_list_the_newest_mail_first(new_agent):
    agent = new_agent()
    for number in range(12):
        agent.receive(mail(f"m{number}"))
    first = agent.call("check_email")
    agent.receive(mail("arrived meanwhile"))
    second = agent.call("check_email", cursor=first["next_cursor"], limit="2")
    assert [m["subject"] for m in first["messages"] + second["messages"]] == [
        f"m{n}" for n in range(11, -1, -1)
    ]
    assert second["next_cursor"] is None and "untrusted" in first["notice"]
    for name, value in (
        ("cursor", "x"),
        ("limit", 0),
        ("since", "whenever"),
        ("from", "ada"),
    ):
        assert name in refused(agent.post("check_email", **{name: value}), 400, "invalid_arguments")["fields"]


@pytest.mark.every_database
def test_filters(new_agent):
    other = new_agent()
    agent = new_agent(inboxes=[other.name])
    agent.row.inboxes.add(agent.inbox)
    other.receive(mail("Old", sender="Ada <ADA@xn--bcher-kva.example>"))
    since = datetime.now(UTC).isoformat()
    agent.receive(mail("New", sender=BO))
    assert agent.subjects() == ["New", "Old"] and other.subjects() == ["Old"]
    assert (
        agent.subjects(inbox=other.name.upper())
        == agent.subjects(**{"from": "ada@Bücher.example"})
        == ["Old"]
    )
    assert agent.subjects(since=since) == ["New"]
    refused(other.post("check_email", inbox=agent.name), 404, "not_found")


def test_read_state_is_per_agent_and_outlives_a_grant(new_agent):
    agent = new_agent()
    for subject in "abc":
        agent.receive(mail(subject))
    colleague = new_agent(inboxes=[agent.name])
    _, middle, _ = agent.messages()
    agent.call("read_email", id=middle["id"])
    assert agent.subjects() == ["c", "b", "a"]
    colleague.call("read_email", id=middle["id"], mark_read="true")
    colleague.row.inboxes.clear()
    colleague.row.inboxes.add(agent.inbox)
    assert colleague.subjects() == ["c", "a"]
    assert agent.subjects(mark_read=True) == agent.subjects(unread_only=False) == ["c", "b", "a"]
    assert agent.subjects() == []


@pytest.mark.every_database
def test_parallel_callers_never_get_the_same_mail(new_agent):
    agent = new_agent()
    for number in range(24):
        agent.receive(mail(f"m{number}"))

    pages = at_once([lambda: agent.call("check_email", limit=3, mark_read=True)["messages"]] * 8)
    taken = [message["subject"] for page in pages for message in page]
    assert sorted(taken) == sorted(f"m{number}" for number in range(24))


@pytest.mark.parametrize("rare", [2000, 0], ids=["few hits", "many hits"])
def test_search_requires_all_words_and_has_no_query_syntax(new_agent, monkeypatch, rare):
    monkeypatch.setattr(search.sql, "_MAX_LISTED_HITS", rare)
    agent = new_agent()
    agent.receive(mail("Invoice 77", "The boiler in the Straße was repaired OR not. 東京都の会議 हिन्दी"))
    agent.receive(mail("Lunch", "Soup on Friday, by the boiler-room."))
    for query in ("INVOICE boiler", "77", "STRASSE", "or NOT", '"repaired*', "東京", "会議", "हिन्दी"):
        assert agent.subjects(query=query) == ["Invoice 77"], query
    assert agent.subjects(query="boiler") == ["Lunch", "Invoice 77"]
    for query in ("invoice soup", "invoice OR soup", "boil", "*", "words:lunch", "x'; --", "京東"):
        assert agent.subjects(query=query) == [], query


def test_a_long_mail_is_read_in_pages_and_searched_to_its_end(new_agent):
    agent = new_agent()
    body = "".join(f"wörd{number} \n" for number in range(5000)) + "zebra"
    agent.receive(mail("Long", body))
    [listed] = agent.messages(query="zebra")
    assert listed["truncated"] and len(listed["new_text"]) <= 2000
    pages, offset = [], 0
    while offset is not None:
        message = agent.call("read_email", id=listed["id"], offset=offset)["message"]
        pages.append(message["text"])
        offset = message["next_offset"]
    assert len(pages[0]) == 20_000 and "".join(pages).split() == body.split()


def test_attachments_are_read_and_downloaded_by_their_agent_alone(new_agent):
    agent, other = new_agent(), new_agent()
    agent.receive(mail("File", sender=ADA, files={'Über "sicht".txt': "x" * 20_000 + "end"}))
    [file] = agent.messages()[0]["attachments"]
    assert agent.call("read_attachment", id=file["id"])["next_offset"] == 20_000
    assert agent.call("read_attachment", id=file["id"], offset=20_000)["text"].strip() == "end"
    response = agent.api("GET", f"/api/v1/attachments/{file['id']}")
    assert len(response.content) == file["size"] and response["Content-Disposition"].startswith("attachment;")
    refused(other.api("GET", f"/api/v1/attachments/{file['id']}"), 404, "not_found")
    refused(other.post("read_attachment", id=file["id"]), 404, "not_found")
    for made_up in (file["id"] + "0", "-", "%00"):
        refused(agent.api("GET", f"/api/v1/attachments/{made_up}"), 404, "not_found")

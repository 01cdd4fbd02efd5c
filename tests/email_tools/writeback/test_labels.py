"""Labels are keywords on the server, in both directions."""

import pytest

from inboxes.models import Inbox
from tests.support.calls import mail
from tests.support.inprocess import logged
from tests.support.person import ARCHIVE, INBOX

KEYWORDS = {"billing", "to_do", "gr=c3=b6sse"}


def test_an_agents_labels_become_keywords_on_each_mail(desk, person):
    desk.receive("Help", Message_ID="<help@example.org>")
    desk.receive("Re: Help", In_Reply_To="<help@example.org>")
    desk.receive("Other")
    person.flag(INBOX, "Help", "private")
    desk.update("Help", add_labels=["BILLING", "to do", "größe"])
    desk.write_all()
    assert [one.flags for one in person.list()] == [KEYWORDS | {"private"}, KEYWORDS, set()]
    desk.update("Help", status="done")
    desk.update("Help", remove_labels=["To do", "Größe"])
    desk.write_all()
    desk.poll()
    assert [one.flags for one in person.list(ARCHIVE)] == [{"billing", "private"}, {"billing"}]
    assert (desk.thread("Help")["labels"], len(logged("thread.updated"))) == (["billing"], 3)


def test_a_persons_keywords_become_labels(desk, person):
    desk.receive("Help", Message_ID="<help@example.org>")
    desk.receive("Re: Help", In_Reply_To="<help@example.org>")
    person.flag(INBOX, "Help", "unknown", *map(str.upper, KEYWORDS))
    person.flag(INBOX, "Re: Help", "billing")
    desk.poll()
    assert desk.thread("Help")["labels"] == ["billing", "To do", "Größe"]
    assert logged("thread.updated")[-1].data["labels"] == ["billing", "To do", "Größe"]
    assert logged("thread.updated")[-1].data["before"] == {"status": "open", "labels": []}
    person.unflag(INBOX, "Help", *KEYWORDS)
    desk.poll()
    assert desk.thread("Help")["labels"] == ["billing"]
    person.unflag(INBOX, "Re: Help", "billing")
    desk.poll()
    assert (desk.thread("Help")["labels"], desk.jobs.count()) == ([], 0)


def test_mail_that_arrives_with_a_keyword_is_labelled(desk, person):
    person.save(INBOX, mail("Help"), flags=["billing"])
    desk.poll()
    assert desk.thread("Help")["labels"] == ["billing"]


def test_keywords_count_from_when_sync_is_two_way(desk_of, person):
    desk = desk_of(person, inbox={"sync": "read"})
    desk.receive("Help")
    person.flag(INBOX, "Help", "billing")
    desk.poll()
    assert desk.thread("Help")["labels"] == []
    Inbox.objects.update(sync="two_way")
    desk.poll()
    assert desk.thread("Help")["labels"] == ["billing"]


def test_our_write_does_not_hide_a_persons_keyword_from_the_next_poll(desk, person):
    desk.receive("Help")
    person.flag(INBOX, "Help", "to_do")
    desk.update("Help", add_labels=["billing"])
    desk.write_all()
    desk.poll()
    assert desk.thread("Help")["labels"] == ["billing", "To do"]


def test_a_cut_off_write_does_not_bring_a_removed_label_back(desk, person):
    desk.receive("Help")
    desk.update("Help", add_labels=["billing"])
    desk.write_until("UID STORE")
    desk.update("Help", remove_labels=["billing"])
    desk.poll()
    desk.write_all()
    desk.poll()
    assert (desk.thread("Help")["labels"], person.find(INBOX, "Help").flags) == ([], set())


def test_where_the_host_keeps_no_keywords_labels_stay_in_mailward(desk_of, new_person):
    person = new_person("keywords")
    desk = desk_of(person)
    desk.receive("Help")
    desk.update("Help", add_labels=["billing"])
    desk.write_all()
    person.flag(INBOX, "Help", "\\Seen")
    desk.poll()
    assert (desk.thread("Help")["labels"], person.proxy.count("UID STORE")) == (["billing"], 0)


@pytest.mark.parametrize("label", ["\\Deleted", 'a") UID EXPUNGE 1 (', "請求" * 32])
def test_any_label_is_one_harmless_keyword(desk_of, person, label):
    desk = desk_of(person, inbox={"labels": [label]})
    desk.receive("Help")
    desk.update("Help", add_labels=[label])
    desk.write_all()
    [keyword] = person.find(INBOX, "Help").flags
    assert not keyword.startswith("\\")
    desk.receive("Other")
    person.flag(INBOX, "Other", keyword)
    desk.poll()
    assert desk.thread("Help")["labels"] == desk.thread("Other")["labels"] == [label]

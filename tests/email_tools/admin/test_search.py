from base64 import b64encode

import pytest
from django.contrib.admin import site

from activity.models import Activity
from config import tasks
from email_tools import sent_index_search
from email_tools.admin import searching
from email_tools.models import OutboundMessage, SentWords
from inboxes.models import Message, Thread
from integrations.admin.markup import page_of, url_of, when
from tests.support import threads
from tests.support.calls import ADA
from tests.support.visitor import admin_pages, document

pytestmark = pytest.mark.every_database


# Each finds the first of two mails. Both are about a boiler.
SEARCHES = [
    *("zoe@mill.example", " ZOE@Mill.Example ", "<zoe@mill.example>", "mailto:zoe@mill.example"),
    *("Zoë Müller <zoe@mill.example>", '"Müller, Zoë" <zoe@mill.example>', "zoe@mill.example boiler"),
    *("@mill.example", "*@MILL.example", "copy@books.example", "@books.example", "to:copy@books.example"),
    *('"old boiler"', "“OLD boiler”", "ÄRGER", "ärger", "ПРИВЕТ", "invoices", "ärger OR nothing"),
    *("boiler -new", "-zoe@sawmill.example", "has:attachment", "filename:plan", "subject:ärger", "label:bug"),
]
NOT_FOUND = [
    "oe@mill.example",
    "@ill.example",
    '"boiler old"',
    "subject:boiler",
    "before:2001-01-01",
    "%",
    "@",
]


@pytest.fixture
def agent(new_agent):
    return new_agent(inbox={"labels": ["bug"]}, allowlist=["*"], hourly_limit=100)


def assert_finds(admin, model, wanted, searches):
    found = {text: admin.listed(model, q=text) for text in [*searches, *NOT_FOUND]}
    assert found == {text: [wanted] for text in searches} | {text: [] for text in NOT_FOUND}


def test_received_mail_and_its_thread_are_found_as_people_type(admin, agent):
    more = {"Cc": "copy@books.example", "files": {"plan.txt": "A"}}
    text = "The old boiler, привет, an invoice"
    wanted = threads.start(agent, "Ärger", "Zoë Müller <zoe@mill.example>", body=text, **more)
    threads.start(agent, "Other", "zoe@sawmill.example", body="The new boiler is not old")
    agent.call("update_thread", id=str(wanted.uid), add_labels=["bug"])
    assert_finds(admin, Message, wanted, [*SEARCHES, "zoë MÜLLER", "muller"])
    assert_finds(admin, Thread, Thread.objects.get(uid=wanted.thread_id), [*SEARCHES[::3], "MÜLLER"])


def test_sent_mail_and_its_thread_are_found_as_people_type(admin, agent, monkeypatch):
    wanted = threads.send(
        agent,
        to=[ADA, "zoe@mill.example"],
        cc=["copy@books.example"],
        bcc=["blind@example.net"],
        subject="Ärger",
        body_text="The old boiler, привет, an invoice",
        attachments=[{"filename": "plan.txt", "content": b64encode(b"A").decode()}],
    )
    threads.send(agent, to="zoe@sawmill.example", subject="Other", body_text="The new boiler is not old")
    agent.call("update_thread", id=str(wanted.uid), add_labels=["bug"])
    monkeypatch.setattr(sent_index_search, "_NEWEST_PER_MATCH", 0)  # So that the index must find the mail.
    assert_finds(admin, OutboundMessage, wanted, [*SEARCHES, "blind@example.net", "mill", "mill.example"])
    monkeypatch.setattr(sent_index_search, "_NEWEST_PER_MATCH", 1)
    assert_finds(admin, Thread, Thread.objects.get(uid=wanted.thread_id), SEARCHES[1::3])


def test_sent_mail_from_before_the_index_is_added_and_until_then_the_page_says_so(admin, agent):
    old = threads.send(agent, subject="Boiler")
    SentWords.objects.all().delete()
    new = threads.send(agent, subject="Boilers")
    assert "still being indexed" in admin.read(url_of(OutboundMessage), q="boiler")
    tasks.index_sent_mail.run()
    assert "still being indexed" not in admin.read(url_of(OutboundMessage), q="boiler")
    assert admin.listed(OutboundMessage, q="boiler") == [new, old]


def test_an_edited_mail_is_found_by_its_new_words(admin, agent):
    waiting = threads.send(agent, subject="Apricot", draft=True)
    url = page_of(waiting, "edit")
    [form] = document(admin.get(url)).xpath("//form[.//*[@name='subject']]")
    assert admin.client.post(url, dict(form.form_values()) | {"subject": "Quince"}).status_code == 302
    assert admin.listed(OutboundMessage, q="quince") == [waiting]
    assert waiting not in admin.listed(OutboundMessage, q="apricot")


def all_pages(visitor, model, **query):
    """Follow Next to the end, and return the rows of each page."""
    response, pages = visitor.get(url_of(model), **query), []
    while True:
        pages.append(list(response.context["cl"].result_list))
        assert b"9999999999" not in response.content  # What the paginator has in place of a count.
        if not (links := document(response).xpath("//a[@rel='next']/@href")):
            return pages
        response = visitor.client.get(url_of(model) + links[0])


def test_next_leads_through_every_row_once_and_to_no_empty_page(admin, member, new_agent, monkeypatch):
    admin_pages()
    for model in (Message, OutboundMessage, Thread, Activity):
        monkeypatch.setattr(site.get_model_admin(model), "list_per_page", 2)
    monkeypatch.setattr(sent_index_search, "_NEWEST_PER_MATCH", 1)
    monkeypatch.setattr(searching, "_FEW_THREADS", 2)
    agent = new_agent(inbox={"owner": "maria"}, owner="maria", allowlist=["*"])
    for number in range(4):
        first = threads.start(agent, f"Boiler {number}")
        threads.reply(agent, first, subject=f"Boiler {number}")
    for _ in range(8):  # One thread has more matches than a page of threads needs.
        threads.follow(agent, first, "Boiler again")

    for visitor in (admin, member):
        for model in (Message, OutboundMessage, Thread):
            rows = list(model.objects.order_by("-pk"))
            expected = [rows[start : start + 2] for start in range(0, len(rows), 2)]
            assert all_pages(visitor, model) == all_pages(visitor, model, q="boiler") == expected, model
        pages = all_pages(visitor, Activity, type="message.received")
        assert [len(page) for page in pages] == [2] * 6


def test_the_sent_list_says_when_a_scheduled_mail_leaves(admin, agent):
    scheduled = threads.send(agent, send_in="3d")
    assert f"Leaves {when(scheduled.scheduled_at)}" in admin.read(url_of(OutboundMessage))
    agent.call("cancel_email", message_id=str(scheduled.uid))
    assert "Leaves" not in admin.read(url_of(OutboundMessage))

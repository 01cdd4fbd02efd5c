import pytest
from django.contrib.auth.models import Permission

from email_tools.admin import mail as mail_pages
from email_tools.admin import threads as thread_pages
from inboxes.ingest import Incoming, ingest
from inboxes.models import Message, Thread
from integrations.admin.markup import page_of, url_of
from tests.support import threads
from tests.support.calls import ADA, FROM, mail
from tests.support.inprocess import apply, logged, work
from tests.support.visitor import document, page_text


@pytest.fixture
def agent(new_agent):
    return new_agent(inbox={"labels": ["Billing", "Very urgent"]}, allowlist=["*"], hourly_limit=100)


def thread_of(message):
    return Thread.objects.get(uid=message.thread_id)


def texts(visitor, thread, **query):
    page = document(visitor.get(page_of(thread), **query))
    return [one.text_content().strip() for one in page.find_class("mw-text")]


def subjects(visitor, **query):
    return [thread.summary.first.subject for thread in visitor.listed(Thread, **query)]


def toggle(visitor, thread, label):
    [form] = document(visitor.get(page_of(thread))).xpath("//form[input/@value=$label]", label=label)
    return page_text(visitor.client.post(form.action, {"label": label}, follow=True))


def test_a_conversation_has_each_sides_mail_once_and_in_order(admin, agent):
    first = threads.start(agent, "Lamp", body="It is broken", files={"note.txt": "4821"})
    answer = threads.reply(agent, first, body_text="A new one is coming", cc=[FROM])
    work()
    agent.receive(mail("Copy", "A new one is coming", FROM, Message_ID=answer.internet_message_id))
    second = threads.follow(agent, first, "Re: Lamp", body="When?", Date="Mon, 1 Jan 2001 10:00:00 +0000")
    raw = mail("Re: Lamp", "On Friday", f"Sam <{FROM}>", To=ADA, In_Reply_To=second.internet_message_id)
    ingest(agent.inbox, [Incoming(raw, outbound=True)])

    thread = thread_of(first)
    assert texts(admin, thread) == ["It is broken", "A new one is coming", "When?", "On Friday"]
    page = document(admin.get(page_of(thread)))
    sides = [one.get("class").rpartition("-")[2] for one in page.find_class("mw-mail")]
    assert sides == ["customer", "agent", "customer", "colleague"]
    assert admin.get(page.find_class("mw-file")[0].get("href")).content.strip() == b"4821"
    assert "Lamp (4)On Friday" in admin.read(url_of(Thread))
    for one in (first, answer):
        assert page_of(thread) in document(admin.get(page_of(one))).xpath("//*[@id='thread']//@href")


@pytest.mark.every_database
def test_the_list_has_the_latest_activity_first_and_filters(admin, agent):
    old, answered, closed = (threads.start(agent, subject) for subject in ("Old", "Answered", "Closed"))
    threads.reply(agent, answered)
    agent.call("update_thread", id=str(closed.uid), status="done", add_labels=["very URGENT"])
    threads.send(agent, subject="Started")
    threads.follow(agent, old, "Re: Old")

    assert subjects(admin) == ["Old", "Started", "Answered", "Closed"]
    assert admin.read(url_of(Thread)).count("waitingqueued") == 2  # These answers have not left yet.
    assert subjects(admin, status="open") == ["Old"]
    assert subjects(admin, status="waiting") == ["Started", "Answered"]
    assert subjects(admin, status="waiting", inbox=agent.inbox.pk) == ["Answered"]
    assert subjects(admin, label="very urgent") == subjects(admin, label="very urgent", q=ADA) == ["Closed"]
    assert subjects(admin, label="billing") == subjects(admin, label="no such") == []
    assert subjects(admin, q=old.uid) == subjects(admin, q=old.thread_id) == ["Old"]
    apply(inboxes=[{"name": agent.name, "labels": ["Billing"]}])
    assert subjects(admin, label="very urgent") == []


def test_closing_reopening_and_labelling_are_what_agents_see_and_are_logged(admin, agent):
    first = threads.start(agent, "Lamp")
    thread = thread_of(first)
    close = admin.buttons(thread)["Close"]
    assert "Closed." in page_text(admin.client.post(close, follow=True))
    assert "closed already" in page_text(admin.client.post(close, follow=True))
    assert threads.status(agent, first) == "done"
    toggle(admin, thread, "Billing")
    assert threads.summary(agent, first)["labels"] == ["Billing"]
    admin.press(thread, "Reopen")
    toggle(admin, thread, "Billing")
    unknown = admin.client.post(page_of(thread, "do", "label"), {"label": "Nope"}, follow=True)
    assert "'Nope' is not a label" in page_text(unknown)

    assert [(one.actor, one.data["status"], one.data["labels"]) for one in logged("thread.updated")] == [
        ("admin", "done", []),
        ("admin", "done", ["Billing"]),
        ("admin", "open", ["Billing"]),
        ("admin", "open", []),
    ]


def test_a_thread_is_not_closed_over_mail_that_came_after_the_page_was_opened(admin, agent):
    first = threads.start(agent, "Lamp")
    close = admin.buttons(thread_of(first))["Close"]
    threads.follow(agent, first, "One more thing")
    assert "New mail arrived" in page_text(admin.client.post(close, follow=True))
    assert threads.status(agent, first) == "open"


@pytest.mark.every_database
def test_a_thread_that_an_agent_started_can_be_closed_and_labelled(admin, agent):
    sent = threads.send(agent)
    toggle(admin, thread_of(sent), "Billing")
    admin.press(thread_of(sent), "Close")
    assert "waits for the other side" in admin.press(thread_of(sent), "Reopen")
    assert subjects(admin, label="billing") == [sent.subject]


def test_a_member_sees_only_their_own_threads_and_mail(member, admin, give_agent, new_agent):
    own, other = give_agent(member, "apricot"), give_agent(admin, "quince")
    started = threads.send(own.agent, subject="Started")
    threads.send(other.agent, subject="Started quince")
    # The admin's agent also writes in the member's inbox, and the member's agent in the admin's.
    own.agent.inbox.agents.add(shared := new_agent(allowlist=["*"]).row)
    other.agent.inbox.agents.add(own.agent.row)
    foreign = threads.reply(own.agent, own.received, once=False, body_text="Secret quince")
    type(foreign).objects.filter(pk=foreign.pk).update(agent=shared)
    abroad = threads.reply(own.agent, other.received, once=False)

    assert set(subjects(member)) == {"Asked apricot", started.subject}
    assert "Secret quince" in texts(admin, thread_of(own.received))
    for url in (url_of(Thread), page_of(thread_of(own.received))):
        assert "quince" not in member.read(url)
    for text in ("quince", other.received.uid, other.received.thread_id, abroad.uid, abroad.subject):
        assert subjects(member, q=text) == []
    theirs = thread_of(other.received)
    assert page_of(theirs) not in member.get(page_of(abroad)).content.decode()
    assert member.get(page_of(theirs)).status_code == 404
    assert member.client.post(page_of(theirs, "do", "close")).status_code == 404

    member.press(thread_of(own.received), "Close")
    assert [entry.actor for entry in logged("thread.updated")] == ["maria"]
    apply(inboxes=[{"name": one.agent.name, "labels": ["Bug"]} for one in (own, other)])
    for visitor, labelled in ((member, own.received), (member, started), (admin, other.received)):
        toggle(visitor, thread_of(labelled), "Bug")
    assert set(subjects(member, label="bug")) == {"Asked apricot", started.subject}
    member.user.groups.get().permissions.remove(Permission.objects.get(codename="change_thread"))
    assert member.client.post(page_of(thread_of(own.received), "do", "reopen")).status_code == 403


def test_a_long_thread_has_no_gaps(admin, agent, monkeypatch):
    monkeypatch.setattr(thread_pages, "MAILS_PER_PAGE", 4)
    monkeypatch.setattr(mail_pages, "MAX_THREAD_ENTRIES", 4)
    mails = [threads.start(agent, "0", body="0")]
    mails.append(threads.reply(agent, mails[0], subject="1", body_text="1"))
    mails += [threads.follow(agent, mails[0], str(number), body=str(number)) for number in range(2, 9)]

    pages = [texts(admin, thread_of(mails[0]), page=number) for number in (3, 2, 1)]
    assert ["".join(page) for page in pages] == ["0", "1234", "5678"]
    assert "5 earlier mails" in admin.read(page_of(thread_of(mails[0])), page="x")
    panel = document(admin.get(page_of(mails[3]))).get_element_by_id("thread")
    assert panel.xpath(".//li//a/text() | .//li//strong/text()") == ["1", "2", "This mail", "4"]
    assert "1 earlier and 4 later" in panel.text_content()
    assert Message.objects.count() == 8

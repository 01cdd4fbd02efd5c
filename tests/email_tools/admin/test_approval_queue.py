import pytest
from django.contrib.auth.models import Permission, User

from email_tools.admin import approval_queue
from email_tools.models import OutboundMessage, Status
from integrations.admin.markup import page_of
from integrations.models import Agent
from tests.support.calls import ADA, mail
from tests.support.inprocess import logged, work
from tests.support.visitor import Visitor, document, page_text

QUEUE = "/admin/approvals/"


def url(message):
    return f"{QUEUE}{message.pk}/"


def stored(result):
    return OutboundMessage.objects.get(uid=result["message_id"])


def action(visitor, message, label):
    [form] = document(visitor.get(url(message))).xpath(f"//*[@id='decide']//form[.//button='{label}']")
    return form.action


def press(visitor, message, label):
    return visitor.client.post(action(visitor, message, label), follow=True)


def section(visitor, message, name):
    return " ".join(document(visitor.get(url(message))).get_element_by_id(name).text_content().split())


def test_a_member_decides_on_one_mail_after_another(member, give_agent, provider):
    own = give_agent(member, "apricot")
    first, second, third = own.waiting, *(stored(own.agent.send(subject=name)) for name in ("Two", "Three"))
    assert "3 waiting" in member.read(QUEUE)

    after = press(member, second, "Approve")
    assert after.request["PATH_INFO"] == url(third) and "“Two”: Approved." in page_text(after)
    assert press(member, third, "Reject").request["PATH_INFO"] == url(first)
    assert "No mail waits for approval" in page_text(press(member, first, "Approve"))

    work()
    assert {sent.subject for sent in provider.sent} & {first.subject, "Two", "Three"} == {
        first.subject,
        "Two",
    }
    assert [entry.actor for entry in logged("email.approved") + logged("email.rejected")] == ["maria"] * 3


def test_the_page_shows_what_is_answered_and_all_that_will_leave(admin, give_agent):
    own = give_agent(admin, "apricot")
    assert "Asked apricot" in section(admin, own.waiting, "answers")
    assert "b.txt" in admin.read(url(own.waiting))
    other = own.agent.send(
        subject="<i>New</i>", bcc=["hidden@example.com"], body_html='<img src="https://pixel.example/a">'
    )
    text = admin.read(url(stored(other)))
    for shown in ("<i>New</i>", "hidden@example.com", "https://pixel.example/a", "It is not a reply"):
        assert shown in text


@pytest.mark.parametrize(
    ("settings", "arguments", "reason"),
    [
        ({"approval": "human"}, {}, "needs approval"),
        ({"approval": "draft"}, {}, "may only write drafts"),
        ({}, {"draft": True}, "wrote it as a draft"),
        ({"approval": "outside_allowlist"}, {"to": ADA}, ADA),
    ],
)
def test_both_pages_say_why_a_mail_waits(admin, new_agent, settings, arguments, reason):
    message = stored(new_agent(**settings).send(**arguments))
    assert reason in section(admin, message, "why")
    assert reason in document(admin.get(page_of(message))).get_element_by_id("why").text_content()


@pytest.mark.every_database
def test_both_pages_explain_what_the_guard_found(admin, new_agent):
    agent = new_agent(allowlist=["*"], guard="hold")
    agent.receive(mail("A private matter"))
    agent.messages()
    held = stored(agent.send(to="stranger@example.net"))
    assert "The guard held it." in section(admin, held, "why")
    for page in (url(held), page_of(held)):
        found = document(admin.get(page)).get_element_by_id("guard").text_content()
        assert "stranger@example.net" in found and "A private matter" in found


def test_a_mail_that_the_rules_now_forbid_says_so_and_stays(admin, give_agent):
    waiting = give_agent(admin, "apricot").waiting
    Agent.objects.update(allowlist=[])
    assert "cannot be approved now" in section(admin, waiting, "why")
    after = press(admin, waiting, "Approve")
    assert after.request["PATH_INFO"] == url(waiting) and "Not approved" in page_text(after)


@pytest.mark.every_database
def test_mail_that_arrives_meanwhile_is_shown_before_an_approval_counts(admin, give_agent):
    own = give_agent(admin, "apricot")
    approve = action(admin, own.waiting, "Approve")
    own.agent.receive(mail("Again", "Never mind", In_Reply_To=own.received.internet_message_id))
    text = page_text(admin.client.post(approve, follow=True))
    assert "Not approved" in text and "Never mind" in text
    assert "Approved." in page_text(press(admin, own.waiting, "Approve"))


def test_a_mail_that_a_colleague_decided_on_leads_to_the_next(admin, member, give_agent):
    own = give_agent(member, "apricot")
    following = stored(own.agent.send())
    approve = action(member, own.waiting, "Approve")
    press(admin, own.waiting, "Reject")
    for response in (member.client.post(approve, follow=True), member.client.get(approve, follow=True)):
        assert response.request["PATH_INFO"] == url(following) and "no longer waits" in page_text(response)


def test_an_edit_comes_back_to_the_queue(admin, give_agent):
    waiting = give_agent(admin, "apricot").waiting
    [edit] = document(admin.get(url(waiting))).xpath("//a[.='Edit']/@href")
    assert admin.submit(edit, subject="Better")["Location"] == url(waiting)
    assert "“Better”: Approved." in page_text(press(admin, waiting, "Approve"))


def test_a_member_sees_only_their_own_agents_mail_and_inboxes(admin, member, give_agent):
    foreign, own = give_agent(admin, "apricot"), give_agent(member, "banana")
    assert "apricot" not in member.read(QUEUE) and "1 waiting" in member.read(QUEUE)
    assert member.get(url(foreign.waiting)).status_code == 404
    assert member.client.post(action(admin, foreign.waiting, "Approve")).status_code == 404

    type(own.agent.inbox).objects.update(owner=admin.user)
    assert "you may not read it" in section(member, own.waiting, "answers")
    assert "Asked banana" not in member.read(url(own.waiting))


def test_deciding_needs_the_change_permission(admin, give_agent):
    waiting = give_agent(admin, "apricot").waiting
    reader = Visitor(User.objects.create_user("reader", is_staff=True))
    Agent.objects.update(owner=reader.user)
    assert reader.get(QUEUE).status_code == reader.get(url(waiting)).status_code == 403
    reader.user.user_permissions.add(Permission.objects.get(codename="view_outboundmessage"))
    assert "not decide on it" in reader.read(url(waiting))
    assert reader.client.post(action(admin, waiting, "Approve")).status_code == 403
    waiting.refresh_from_db()
    assert waiting.status == Status.PENDING_APPROVAL


def test_a_long_queue_has_pages(admin, new_agent, monkeypatch):
    monkeypatch.setattr(approval_queue, "PAGE_SIZE", 1)
    agent = new_agent(approval="human")
    for subject in ("Apricot", "Banana"):
        agent.send(subject=subject)
    [more] = document(admin.get(QUEUE)).xpath("//a[.='Newer mail']/@href")
    last = page_text(admin.client.get(QUEUE + more))
    assert "Banana" in last and "Apricot" not in last and "Newer mail" not in last
    assert "Apricot" in admin.read(QUEUE, after="²x")

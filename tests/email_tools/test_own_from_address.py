"""An agent with a From address of its own, and a routed inbox for that address."""

from email import message_from_bytes

import pytest

from config.provisioning.file import BadConfig
from email_tools.models import OutboundMessage
from email_tools.outbox import changes
from inboxes.models import Inbox, Message
from inboxes.sync import polls
from integrations.admin.markup import page_of
from tests.email_tools.drafts.desk import Desk
from tests.email_tools.outbox.mailbox.helpers import row, send
from tests.support.calls import ADA, BO, FROM, mail
from tests.support.inprocess import apply, work
from tests.support.person import DRAFTS, SENT

OWN = "one@customers.example.com"


def as_customer(agent):
    """Give the agent its own address, and only the inbox that is routed for it."""
    apply(
        inboxes=[{"name": "one", "via": agent.name, "address": OWN}],
        agents=[{"name": agent.name, "inboxes": ["one"], "from_address": f" One <{OWN.upper()}> "}],
    )
    return agent


@pytest.fixture
def agent(new_agent):
    return as_customer(new_agent(allowlist=["*"]))


def test_mail_leaves_from_it_and_the_answer_joins_its_thread(agent, provider):
    message = row(send(agent))
    assert provider.sent[0].payload["From"] == f"One <{OWN}>"
    assert message.internet_message_id.endswith("@customers.example.com>")
    agent.receive(mail("Re: Hello", To=OWN, In_Reply_To=message.internet_message_id))
    [thread] = agent.call("list_threads")["threads"]
    assert (thread["inbox"], thread["id"]) == ("one", str(message.thread_id))


def test_no_argument_changes_it(agent):
    for arguments in ({"from": BO}, {"from_address": BO}, {"headers": {"From": BO}}):
        assert agent.try_send(**arguments).status_code == 400


def test_reply_all_and_the_threads_people_leave_out_our_own_addresses(agent, new_agent):
    other = "two@example.com"
    new_agent(inboxes=["one"], from_address=other)
    apply(agents=[{"name": agent.name, "from_address": "alias@example.com"}])
    agent.receive(mail(To=OWN, Cc=f"alias+x@example.com, alias@example.com, {other}, {FROM}, {BO}"))
    [thread] = agent.call("list_threads")["threads"]
    assert "alias@example.com" not in str(thread["people"]) and BO in str(thread["people"])
    reply = agent.call("reply_email", id=agent.messages()[0]["id"], body_text="Yes", all=True)
    assert (row(reply["message_id"]).to, row(reply["message_id"]).cc) == (ADA, [BO])


def test_sending_again_takes_the_address_of_today(agent):
    agent.send()
    OutboundMessage.objects.update(status="failed", due_at=None)
    apply(agents=[{"name": agent.name, "from_address": "new@example.com"}])
    assert changes.send_again(OutboundMessage.objects.get(), actor="admin").from_address == "new@example.com"
    apply(agents=[{"name": agent.name, "from_address": ""}])
    assert row(agent.send(subject="Later")["message_id"]).sender == FROM


def test_it_is_the_envelope_sender_and_a_routed_report_bounces_the_mail(
    new_desk, submission, mailbox, dovecot
):
    desk = as_customer(new_desk())
    message = row(send(desk, to=ADA))
    [submitted] = submission.sent
    assert (submitted.sender, message_from_bytes(submitted.raw)["From"]) == (OWN, f"One <{OWN}>")
    report = (
        f"From: MAILER-DAEMON@example.org\nTo: {OWN}\nSubject: Undelivered\n"
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n"
        "--b\nContent-Type: message/delivery-status\n\nReporting-MTA: dns; example.org\n\n"
        f"Final-Recipient: rfc822; {ADA}\nAction: failed\nStatus: 5.1.1\n\n"
        f"--b\nContent-Type: text/rfc822-headers\n\nMessage-ID: {message.internet_message_id}\n\n--b--\n"
    )
    dovecot.deliver(mailbox["username"], report.encode())
    polls.poll(polls.mailboxes(), desk.inbox.pk)
    work()
    assert desk.subjects() == ["Undelivered"] and desk.status(str(message.uid)) == "bounced"


def test_its_drafts_and_sent_copies_go_to_the_integrations_mailbox(new_agent, person):
    desk = Desk(new_agent, person, allowlist=["*"])
    agent = as_customer(desk.agent)
    person.deliver(mail("Help", To=OWN))
    desk.poll()
    draft = desk.draft(answers=str(Message.objects.get(inbox__name="one").uid))
    assert OWN in person.find(DRAFTS, "Re: Help").mail["From"]
    desk.send("Re: Help")
    desk.poll()
    assert (desk.status(draft), desk.thread(draft)[0]) == ("sent", "waiting")

    send(agent, subject="Offer")
    desk.write_back()
    desk.poll()
    assert OWN in person.find(SENT, "Offer").mail["From"]
    assert not Message.objects.filter(subject="Offer").exists()  # The copy is not taken for a person's mail.


def test_only_an_admin_sets_it_or_routes_an_inbox(new_agent, admin, member):
    owner = {"owner": member.user.username}
    agent = new_agent(inbox=owner, **owner)
    admin.save(agent.row, from_address=OWN)
    admin.save(agent.row, from_address=False)  # A script that does not know the field.
    assert member.client.post(page_of(agent.row), {"from_address": BO}).status_code == 403
    assert agent.row.from_address == OWN and OWN in member.read(page_of(agent.row))
    with pytest.raises(BadConfig, match="from_address"):
        apply(agents=[{"name": agent.name, "from_address": f"{ADA}, {BO}"}])

    main = admin.add(Inbox, name="main", kind="raw")
    route = {"kind": "routed", "via": main.pk, "address": OWN}
    assert member.submit(page_of(agent.inbox), **route).status_code == 200 and agent.inbox.kind == "raw"
    routed = admin.add(Inbox, name="one", owner=member.user.pk, **route)
    member.save(routed, via=agent.inbox.pk, address=BO, labels="vip")
    assert (routed.via, routed.address, routed.labels) == (main, OWN, ["vip"])
    assert f"Mail for {OWN} that arrives at the inbox main" in member.read(page_of(routed))

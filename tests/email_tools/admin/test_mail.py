from base64 import b64encode
from pathlib import Path

import pytest

from activity.models import Activity, Listener, WebhookDelivery
from email_tools.models import OutboundMessage, Suppression
from inboxes.models import Message
from integrations.admin.markup import page_of
from tests.support.calls import ADA, FROM, OWNER, mail, refused
from tests.support.http import Reply
from tests.support.inprocess import logged, work
from tests.support.providers import event_for
from tests.support.visitor import document, page_text

SCRIPT = "<script>alert(1)</script>"
HOSTILE = f"""{SCRIPT}<base href="https://remote.example/"><link rel="stylesheet" href="https://remote.example/a">
<meta http-equiv="refresh" content="0;url=https://remote.example/"><style>@import "//remote.example";</style>
<img src="https://remote.example/a" srcset="https://remote.example/b 2x" onerror="alert(1)">
<p style="background: url(https://remote.example/a)" onclick="alert(1)"><b>Kept</b></p><img src="/admin/">
<iframe src="https://remote.example/"></iframe><form action="https://remote.example/"><input></form>
<svg onload="alert(1)"><image href="https://remote.example/a"/></svg><video poster="https://remote.example/a">
</video><a href="javascript:alert(1)">a</a><a href="/admin/">b</a><a href="https://example.com/">c</a>"""


def row_of(result):
    return OutboundMessage.objects.get(uid=result["message_id"])


def subjects(provider):
    return [sent.subject for sent in provider.sent]


def test_approved_mail_leaves_once(admin, give_agent, provider):
    waiting = give_agent(admin, "apricot").waiting
    approve = admin.buttons(waiting)["Approve"]
    assert "Nothing was done" in page_text(admin.client.get(approve, follow=True))
    admin.client.post(approve)
    assert "no longer waits" in page_text(admin.client.post(approve, follow=True))
    work()
    assert subjects(provider).count(waiting.subject) == 1
    assert [entry.actor for entry in logged("email.approved")] == ["admin"]


def test_rejected_mail_never_leaves(admin, give_agent, provider):
    waiting = give_agent(admin, "apricot").waiting
    admin.press(waiting, "Reject")
    work()
    assert waiting.subject not in subjects(provider) and admin.buttons(waiting) == {}
    assert [entry.actor for entry in logged("email.rejected")] == ["admin"]


@pytest.mark.every_database
def test_scheduled_mail_can_be_cancelled(admin, new_agent):
    agent = new_agent()
    result = agent.send(send_in="1h")
    admin.press(row_of(result), "Cancel")
    assert agent.status(result["message_id"]) == "cancelled"


@pytest.mark.parametrize(
    ("reply", "need"),
    [
        (Reply(422, {"ErrorCode": 300, "Message": "No"}), "could not be sent"),
        (Reply(500), "may not have left"),
    ],
)
def test_failed_and_unknown_mail_can_be_sent_again_once(admin, new_agent, provider, reply, need):
    provider.script.append(reply)
    first = row_of(new_agent().send())
    work()
    assert need in admin.read("/admin/")
    again = admin.buttons(first)["Send again"]
    admin.client.post(again)
    assert "already been sent again" in page_text(admin.client.post(again, follow=True))
    work()
    assert subjects(provider) == [first.subject]
    assert provider.sent[0].tags["mailward_id"] != str(first.uid)
    assert need not in admin.read("/admin/")


@pytest.mark.every_database
def test_a_cleared_address_can_be_mailed_again(admin, new_agent, provider):
    agent = new_agent()
    bounced = row_of(agent.send())
    work()
    agent.hook("events", *event_for(provider.sent[0], "hard", OWNER, ""))
    refused(agent.try_send(), 403, "recipient_suppressed")
    suppression = Suppression.objects.get()
    page = admin.get(page_of(bounced))
    assert "No such user" in page_text(page) and page_of(suppression) in page.content.decode()
    admin.press(suppression, "Clear suppression")
    assert agent.send()["status"] == "queued"


def test_the_thread_and_the_feed_link_both_directions(admin, give_agent):
    own = give_agent(admin, "apricot")
    for here, there in ((own.received, own.waiting), (own.waiting, own.received)):
        assert page_of(there) in document(admin.get(page_of(here))).xpath("//*[@id='thread']//a/@href")
        entry = Activity.objects.filter(mail_id=here.uid).earliest("pk")
        assert page_of(here) in document(admin.get(page_of(entry))).xpath("//a/@href")


def test_a_failing_listener_is_shown_and_its_webhook_can_be_replayed(admin, give_agent, endpoint):
    endpoint.script.append(Reply(500, b"Out of order"))
    give_agent(admin, "apricot")
    assert "are failing" in admin.read("/admin/")
    assert "HTTP 500 Out of order" in admin.read(page_of(Listener.objects.get()))
    admin.press(WebhookDelivery.objects.get(), "Replay")
    work()
    first, second = (request.headers["webhook-id"] for request in endpoint.requests)
    assert first == second and "are failing" not in admin.read("/admin/")


def test_received_mail_is_filtered_by_its_marks(admin, new_agent):
    agent = new_agent()
    agent.receive(mail("By hand"))
    agent.receive(mail("Away", Auto_Submitted="auto-replied"))
    assert [row.subject for row in admin.listed(Message, status="automated")] == ["Away"]
    assert admin.listed(Message, status="verified") == admin.listed(Message, status="flagged") == []


def test_mail_runs_and_loads_nothing(admin, new_agent):
    agent = new_agent()
    agent.hook("inbound", {"from": ADA, "to": FROM, "subject": SCRIPT, "text": SCRIPT, "html": HOSTILE})
    agent.send(subject=SCRIPT, body_text=SCRIPT, body_html=HOSTILE, headers={"X-Note": SCRIPT})
    pages = admin.walk()
    for url, response in pages.items():
        assert SCRIPT not in response.content.decode() or url.endswith("/raw/"), url
    for row in (Message.objects.get(), OutboundMessage.objects.get()):
        [frame] = document(pages[page_of(row)]).iter("iframe")
        assert not {"allow-scripts", "allow-same-origin"} & set(frame.attrib["sandbox"].split())
        shown = pages[frame.get("src")]
        policy, html = shown["Content-Security-Policy"], shown.content.decode()
        assert policy.startswith("sandbox") and "default-src 'none'" in policy
        assert "<b>Kept</b>" in html and "remote.example" not in html and "alert" not in html
        assert document(shown).xpath("//@href | //@src") == ["https://example.com/"]


def test_only_a_mails_own_pictures_are_shown_and_its_files_are_downloads(admin, new_agent):
    content = b64encode(SCRIPT.encode()).decode()
    files = [{"filename": name, "content": content, "content_id": name} for name in ("a.png", "b.svg")]
    row = row_of(new_agent().send(body_html='<img src="cid:a.png"><img src="cid:b.svg">', attachments=files))
    assert document(admin.get(page_of(row, "html"))).xpath("//@src") == [f"data:image/png;base64,{content}"]
    for url in (page_of(row, "raw"), *(page_of(row, "file", file.pk) for file in row.files.all())):
        headers = admin.get(url).headers
        assert headers["Content-Disposition"].startswith("attachment")
        assert "sandbox" in headers["Content-Security-Policy"]


def test_odd_and_broken_mail_has_pages_too(admin, new_agent):
    agent = new_agent()
    nested = b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(50))
    samples = [path.read_bytes() for path in (Path(__file__).parents[2] / "mail").glob("*.eml")]
    for raw in (*samples, nested, bytes(range(256))):
        agent.receive(raw)
    assert admin.listed(Message, status="flagged")
    for row in Message.objects.all():
        assert str(row.uid) in admin.read(page_of(row))
        files = [page_of(row, "file", file["part"]) for file in row.attachments]
        assert {admin.get(url).status_code for url in (page_of(row, "html"), *files)} == {200}

import pytest
from django.contrib.auth.models import Permission, User

from activity.models import Activity, Listener, Schedule, WebhookDelivery
from email_tools.erasure import worker as erasures
from email_tools.models import OutboundMessage, Suppression, Tool
from inboxes.models import Inbox, Message
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support.calls import ADA
from tests.support.visitor import PASSWORD, Visitor, errors

ADMINS_ONLY = [Integration, ApiKey, Tool, Suppression, Listener, Schedule, WebhookDelivery, User]


@pytest.fixture
def own(member, give_agent):
    return give_agent(member, "apricot", Message_ID="<first@example.org>")


@pytest.fixture
def other(own, new_member, give_agent):
    """Someone else's, in the same thread."""
    theirs = give_agent(new_member("rupert"), "quince", In_Reply_To="<first@example.org>")
    assert theirs.received.thread_id == own.received.thread_id
    return theirs


def test_no_page_shows_a_member_what_is_someone_elses(member, own, other):
    Inbox.objects.update(last_error="It broke.")
    pages = member.walk()
    assert {page_of(own.received), page_of(own.waiting), page_of(own.agent.inbox)} <= set(pages)
    for url, response in pages.items():
        for foreign in (
            "quince",
            "rupert",
            other.agent.name,
            other.agent.inbound_token,
            own.agent.events_token,
        ):
            assert foreign not in response.content.decode(), url


def test_only_an_admin_sets_relays(member, admin, own):
    inbox = own.agent.inbox
    admin.save(inbox, relays="- Form@Example.org\n- @groups.example.org")
    member.save(inbox, relays="*")
    assert inbox.relays == ["form@example.org", "@groups.example.org"]
    assert "relays" in errors(admin.submit(page_of(inbox), relays="example.org"))


def test_the_front_page_counts_only_their_own(member, admin, other):
    assert "1 mail waits for approval" in member.read("/admin/")
    assert "2 mails wait for approval" in admin.read("/admin/")
    for visitor, count in ((member, 1), (admin, 2)):
        assert ("received", "message.received", count) in visitor.get("/admin/").context["chart"]["totals"]


@pytest.mark.every_database
def test_search_and_filters_find_only_their_own(member, own, other):
    for model, mine, theirs in (
        (Message, own.received, other.received),
        (OutboundMessage, own.waiting, other.waiting),
    ):
        for term in ("apricot", ADA, mine.uid):
            assert member.listed(model, q=term) == [mine]
        for term in ("quince", theirs.uid):
            assert member.listed(model, q=term) == []
    agent, inbox = other.agent.row.pk, other.agent.inbox.pk
    assert member.listed(Message, inbox=inbox) == member.listed(Message, inbox__id__exact=inbox) == []
    assert member.listed(OutboundMessage, agent=agent) == []
    assert member.listed(Activity, agent=agent) == member.listed(Activity, inbox=inbox) == []
    assert member.listed(Activity, type="settings.changed") == []
    assert [entry.mail_id for entry in member.listed(Activity, type="message.received")] == [own.received.uid]
    for query in ({"type": "email.approval_requested"}, {"agent": own.agent.row.pk}, {"context": "chat"}):
        assert own.waiting.uid in {entry.mail_id for entry in member.listed(Activity, **query)}
    assert member.listed(Inbox, q=other.agent.name) == member.listed(Agent, q=other.agent.name) == []


def test_their_feed_pages_through_both_kinds_of_entry(member, own):
    columns = [{"agent": own.agent.row}, {"inbox_id": own.agent.inbox.pk}, {}]
    Activity.objects.bulk_create(Activity(type="email.sent", **columns[n % 3]) for n in range(180))
    theirs = Activity.objects.exclude(agent=None, inbox_id=None).order_by("-pk")
    assert [row for page in (1, 2, 3) for row in member.listed(Activity, p=page)] == list(theirs)


def test_autocomplete_offers_only_their_own(member, own, other):
    def ask(field):
        app, model, name = field.split(".")
        return member.get("/admin/autocomplete/", app_label=app, model_name=model, field_name=name)

    for field in ("inboxes.inbox.agents", "inboxes.message.inbox"):
        assert [one["text"] for one in ask(field).json()["results"]] == [own.agent.name]
    assert ask("inboxes.inbox.owner").status_code == ask("inboxes.inbox.integration").status_code == 403


def test_someone_elses_urls_open_nothing(member, admin, other):
    received, waiting = other.received, other.waiting
    urls = [
        *(page_of(mail, page) for mail in (received, waiting) for page in ("change", "html", "raw")),
        page_of(received, "file", received.attachments[0]["part"]),
        page_of(waiting, "file", waiting.files.get().pk),
        page_of(Activity.objects.get(mail_id=received.uid)),
    ]
    for url in urls:
        assert (admin.get(url).status_code, member.get(url).status_code) == (200, 404), url
    for row in (other.agent.row, other.agent.inbox):
        for page in ("change", "delete", "history"):
            response = member.get(page_of(row, page))
            if (row, page) == (other.agent.row, "delete"):  # A member may delete no agent at all.
                assert response.status_code == 403
            else:  # Django answers as it does for a row that does not exist.
                assert (response.status_code, response.url) == (302, "/admin/"), page


def test_a_file_is_found_only_under_its_own_mail(member, own, other):
    assert member.get(page_of(own.waiting, "file", own.waiting.files.get().pk)).content == b"apricot"
    assert member.get(page_of(own.waiting, "file", other.waiting.files.get().pk)).status_code == 404


def test_they_act_only_on_their_own(member, own, other):
    post, inbox = member.client.post, other.agent.inbox
    for name in ("approve", "reject", "cancel", "send_again"):
        assert post(page_of(other.waiting, "do", name)).status_code == 404
    for name in ("poll_now", "test_message"):
        assert post(page_of(inbox, "do", name)).status_code == 404
    assert post(page_of(inbox), {"_test_connection": "1"}).status_code == 404
    post(page_of(inbox), member.values(page_of(own.agent.inbox)) | {"name": "taken over"})
    post(page_of(inbox, "delete"), {"post": "yes"})
    post(url_of(Inbox), {"action": "delete_selected", "_selected_action": inbox.pk, "post": "yes"})
    assert list(other.agent.inbox.messages.all()) == [other.received]
    assert other.agent.status(str(other.waiting.uid)) == "pending_approval"

    member.press(own.waiting, "Approve")
    assert own.agent.status(str(own.waiting.uid)) == "queued"


def test_no_permission_opens_the_admins_pages_to_them(member, own):
    member.user.user_permissions.set(Permission.objects.all())
    Suppression.objects.create(address=ADA)
    for model in ADMINS_ONLY:
        row = model.objects.earliest("pk")
        for url in (url_of(model), url_of(model, "add"), page_of(row), page_of(row, "do", "replay")):
            assert member.get(url).status_code == member.client.post(url).status_code == 403, url
    assert member.get(f"/admin/auth/user/{member.user.pk}/password/").status_code == 403
    assert member.client.post(page_of(own.agent.row), {"allowlist": "*"}).status_code == 403
    assert member.get(url_of(Agent, "add")).status_code == 403


def test_their_new_inbox_is_theirs_whatever_they_post(member, admin, own):
    inbox = member.add(
        Inbox, name="mine", kind="raw", owner=admin.user.pk, address=ADA, oauth_token_url="http://127.0.0.1/"
    )
    assert (inbox.owner, inbox.address, inbox.oauth_token_url) == (member.user, "", "")
    assert "kind" in errors(member.submit(page_of(inbox), kind="resend"))


def test_they_grant_only_to_their_own_agents_and_undo_no_admins_grant(member, own, other):
    inbox = own.agent.inbox
    assert "agents" in errors(member.submit(page_of(inbox), agents=[other.agent.row.pk]))
    inbox.agents.add(other.agent.row)
    member.save(inbox, agents=False)
    assert list(inbox.agents.all()) == [other.agent.row]


def test_they_can_delete_their_inbox_with_its_mail(member, own, other):
    assert "Received mail: 1" in member.read(page_of(own.agent.inbox, "delete"))
    member.client.post(page_of(own.agent.inbox, "delete"), {"post": "yes"})
    erasures.run_due()
    assert (list(Inbox.objects.all()), list(Message.objects.all())) == ([other.agent.inbox], [other.received])


def test_an_agent_without_an_owner_belongs_to_the_member_with_its_owners_address(member, admin, new_agent):
    theirs = new_agent(owner_email="Maria@example.com")
    new_agent(owner_email="maria@example.com", owner="admin")
    assert member.listed(Agent) == [theirs.row]


def test_a_user_whom_an_admin_adds_is_a_member(admin, new_agent):
    new_agent()
    user = admin.add(User, username="nina", password1=PASSWORD, password2=PASSWORD)
    nina = Visitor(user)
    assert nina.listed(Inbox) == [] and nina.get(url_of(Integration)).status_code == 403
    admin.save(user, is_active=False)
    assert nina.get("/admin/").status_code == 302


def test_deleting_names_nobody_elses_inbox_to_them(member, admin, own):
    via = own.agent.inbox
    Inbox.objects.create(name="quince", kind="routed", via=via, address="q@example.org")
    url = page_of(via, "delete")
    assert "quince" in admin.read(url)
    for page in (member.get(url), member.client.post(url, follow=True)):
        assert b"Ask an admin" in page.content and b"quince" not in page.content

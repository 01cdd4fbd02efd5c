"""The admin in a real browser, against the real processes and a real Dovecot."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import OFFLINE, PATIENCE_MS, chromium
from tests.support.calls import FROM, OWNER, mail, unique
from tests.support.product import ADMIN_PASSWORD, LiveCalls, installation
from tests.support.providers import event_for
from tests.support.smtp import Submission
from tests.support.visitor import PASSWORD
from tests.support.waiting import until

pytestmark = pytest.mark.live

# `page.route` could refuse other hosts too, but it switches off the browser's cache.
LOOPBACK_ONLY = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture(scope="module")
def submission(dovecot):
    with Submission(dovecot.certificates, "starttls") as server:
        yield server


@pytest.fixture(scope="module")
def product(browser, dovecot, submission, tmp_path_factory):
    """One installation for all journeys. The first needs it empty, and the others take it as it is."""
    hosts = f"{dovecot.settings['MAILWARD_PRIVATE_HOSTS']},{submission.host}:{submission.port}"
    settings = dovecot.settings | {"MAILWARD_PRIVATE_HOSTS": hosts}
    with installation(tmp_path_factory.mktemp("journeys"), **settings) as product:
        product.up()
        yield product


@pytest.fixture(scope="module")
def browser():
    executable = chromium()
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=[*OFFLINE, *LOOPBACK_ONLY])
        yield browser
        browser.close()


class Tab:
    """A browser tab that is signed in. `faults` has its console errors, and what it asked other hosts for."""

    def __init__(self, browser, url, name, password):
        self.url = url
        self.page, self.faults = browser.new_page(base_url=url, reduced_motion="reduce"), []
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("request", self._note_other_host)
        self.page.goto("/")
        self.fill(username=name, password=password)
        self.press("Log in")
        self.sees("Needs a person")

    def _note_other_host(self, request):
        if not request.url.startswith(f"{self.url}/"):
            self.faults.append(request.url)

    def field(self, name):
        return self.page.locator(f"#id_{name}")

    def fill(self, **values):
        for name, value in values.items():
            self.field(name).fill(str(value))

    def press(self, label):
        self.page.get_by_role("button", name=label).click()

    def follow(self, text):
        self.page.locator("#main").get_by_role("link", name=text).first.click()
        self.page.wait_for_load_state()

    def open(self, entry):
        self.page.locator("#nav-sidebar").get_by_text(entry, exact=True).last.click()
        self.page.wait_for_load_state()

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def reloads_until(self, text):
        self.page.wait_for_load_state()
        # Waiting with the browser itself would take the CPU from the workers that we wait for.
        until(lambda: text in self.page.request.get(self.page.url).text(), text, pause=0.3)
        self.page.reload()
        self.sees(text)

    def code(self):
        return self.page.locator(".mw-copy code").first.inner_text()

    def type_mailbox(self, dovecot, user):
        self.fill(host=dovecot.host, port=dovecot.port, username=user, new_password=dovecot.password)


@pytest.fixture
def sign_in(product, browser):
    yield lambda name, password: Tab(browser, product.url, name, password)
    for context in browser.contexts:
        context.close()


def test_an_admin_gets_from_nothing_to_a_delivered_mail_and_a_polled_mailbox(
    product, sign_in, provider, dovecot
):
    tab = sign_in("admin", ADMIN_PASSWORD)
    tab.follow("Connect Postmark or Resend")
    expect(tab.field("new_signing_secret")).to_be_hidden()
    tab.fill(name="main", from_address=FROM, new_api_key=unique(), api_url=provider.url)
    tab.press("Save")
    tab.sees("Security warning")
    events_token = tab.code().rpartition("/")[2]

    tab.open("Overview")
    tab.follow("Create an agent")
    tab.fill(name="helper", owner_email=OWNER)
    tab.press("Save")
    tab.follow("Issue a key")
    tab.fill(name="backend")
    tab.press("Save")
    tab.sees("Copy this key now")
    agent = LiveCalls(product.url, tab.code(), events_token=events_token)

    agent.wait_for(agent.send(subject="My first mail")["message_id"], "sent")
    assert agent.hook("events", *event_for(provider.sent[0], "delivered", OWNER, "")).ok
    tab.open("Sent")
    tab.follow("My first mail")
    tab.sees(re.compile(r"Timeline.*sent.*delivered", re.DOTALL))

    user = f"{unique('box')}@example.com"
    dovecot.deliver(user, mail("A question"))
    tab.open("Overview")
    tab.follow("Add an inbox")
    tab.field("preset").select_option("Fastmail")
    expect(tab.field("host")).to_have_value("imap.fastmail.com")
    expect(tab.field("trusted_authserv_id")).to_have_value("fastmail")
    expect(tab.field("smtp_host")).to_have_value("")
    tab.press("Use smtp.fastmail.com")
    expect(tab.field("smtp_host")).to_have_value("smtp.fastmail.com")
    tab.fill(name="support", smtp_host="")
    tab.type_mailbox(dovecot, user)
    expect(tab.field("trusted_authserv_id")).to_have_value("")
    tab.page.get_by_label("helper").check()
    tab.press("Test connection")
    tab.sees("INBOX holds 1 message.")
    tab.press("Save")
    tab.follow("Its mail")
    tab.reloads_until("A question")
    assert agent.subjects() == ["A question"]

    tab.open("Overview")
    tab.sees("Needs a person")
    assert "Get started" not in tab.page.inner_text("body")
    assert tab.faults == []


def test_an_admin_connects_a_mailbox_on_one_page(product, sign_in, dovecot, submission):
    tab = sign_in("admin", ADMIN_PASSWORD)
    tab.open("Connect a mailbox")
    # Typing alone connects nowhere.
    tab.fill(address="desk@acme.onmicrosoft.com")
    expect(tab.page.get_by_text("Microsoft 365 takes OAuth only")).to_be_visible()
    expect(tab.field("oauth_client_id")).to_be_visible()
    expect(tab.field("password")).to_be_hidden()
    tab.fill(address="Desk <desk@Gmail.com>")
    expect(tab.field("preset")).to_have_value("Gmail")
    expect(tab.field("oauth_client_id")).to_be_hidden()

    user = f"{unique('box')}@example.com"
    dovecot.deliver(user, mail("A question"))
    tab.field("preset").select_option("Another host")
    tab.fill(address=user, host=dovecot.host, port=dovecot.port, password="not the password")
    tab.fill(smtp_host=submission.host, smtp_port=submission.port)
    expect(tab.page.get_by_text("With two-way sync")).to_be_visible()
    expect(tab.page.get_by_text("With read sync")).to_be_hidden()
    tab.press("Test connection")
    tab.sees("IMAP: The server refused")
    tab.fill(password=dovecot.password)
    tab.field("password").press("Enter")
    tab.sees("Copy this key now")
    agent = LiveCalls(product.url, tab.code())
    tab.follow("The inbox")
    tab.reloads_until("Connected since")
    tab.reloads_until("Folders found")
    until(lambda: agent.subjects() == ["A question"], "the mail")
    assert tab.faults == []


def test_a_member_connects_a_mailbox_reads_it_and_approves_their_agents_mail(
    product, sign_in, provider, dovecot, endpoint
):
    admin = sign_in("admin", ADMIN_PASSWORD)
    admin.open("Users")
    admin.follow("Add user")
    admin.fill(username="maria", email="maria@example.com", password1=PASSWORD, password2=PASSWORD)
    admin.press("Save")
    admin.sees("was added")
    agent = product.agent(provider, owner="maria", approval="human")
    agent.receive(mail("Not for members"))

    user = f"{unique('box')}@example.com"
    html = f'<h1>Hello Maria</h1><img src="{endpoint.url}pixel"><script>fetch("{endpoint.url}")</script>'
    dovecot.deliver(user, mail("A newsletter", html).replace(b"text/plain", b"text/html"))
    tab = sign_in("maria", PASSWORD)
    tab.follow("Add an inbox")
    tab.fill(name="Maria's mail", folder="Nowhere")
    tab.type_mailbox(dovecot, user)
    tab.press("Test connection")
    tab.sees("The folder 'Nowhere' could not be opened")
    expect(tab.field("new_password")).to_have_value(dovecot.password)
    tab.fill(folder="INBOX")
    tab.press("Test connection")
    tab.sees("INBOX holds 1 message.")
    tab.press("Save")
    tab.press("Test message")
    tab.sees("A test message is in the inbox")

    tab.open("Received")
    tab.reloads_until("A newsletter")
    assert "Not for members" not in tab.page.inner_text("body")
    tab.follow("A newsletter")
    expect(tab.page.frame_locator("iframe").get_by_role("heading")).to_have_text("Hello Maria")

    waiting = agent.send(subject="May I?")["message_id"]
    tab.open("Overview")
    tab.follow("1 mail waits for approval")
    tab.follow("May I?")
    tab.press("Approve")
    agent.wait_for(waiting, "sent")
    assert tab.page.request.get("/admin/integrations/integration/").status == 403
    assert (admin.faults, tab.faults, endpoint.requests) == ([], [], [])

"""Signing in to a mailbox in Chromium, from Mailward to the provider's stand-in and back."""

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from inboxes.consent import links
from inboxes.models import AccessToken, OAuthApp
from inboxes.sync import polls
from integrations import vault
from integrations.admin.markup import page_of

pytestmark = pytest.mark.live


@pytest.fixture(autouse=True)
def public_url(page, settings):
    page.goto("/healthz")
    settings.MAILWARD_PUBLIC_URL = page.url.removesuffix("/healthz")


def press(page, label):
    page.get_by_role("button", name=label).click()


def sees(page, text):
    expect(page.locator("body")).to_contain_text(text)


def poll_with_a_new_token(desk):
    AccessToken.objects.update(good_until=timezone.now())
    return polls.poll(polls.mailboxes(), desk.inbox.pk)


def test_a_customer_without_a_login_refuses_then_errs_then_consents(page, desk, oauth):
    page.context.clear_cookies()
    link = links.create(desk.inbox, actor="product").url
    page.goto(link)
    press(page, "Cancel")
    sees(page, "Consent was refused")

    page.get_by_role("link", name="Try again").click()
    page.get_by_label("Account").fill("private@example.org")
    press(page, "Allow")
    sees(page, f"Sign in as {oauth.account}")
    assert desk.inbox.awaits_consent

    page.goto(link)
    press(page, "Allow")
    sees(page, "The mailbox is connected")
    page.goto(link)
    sees(page, "This link no longer works")
    assert not poll_with_a_new_token(desk).failed


def test_an_admin_signs_in_and_does_so_again_after_a_revocation(page, desk, oauth):
    page.goto(page_of(desk.inbox))
    expect(page.locator("#id_oauth_app")).to_have_value(str(OAuthApp.objects.get().pk))
    expect(page.locator("#id_new_password")).to_be_hidden()
    press(page, "Sign in with Microsoft")
    press(page, "Allow")
    sees(page, f"{oauth.account} is connected.")

    seen = {vault.read(desk.inbox.oauth_refresh_token)}
    for _ in range(2):  # The provider replaces the refresh token each time, and refuses the old one.
        assert not poll_with_a_new_token(desk).failed
        seen.add(vault.read(desk.inbox.oauth_refresh_token))
    assert len(seen) == 3

    oauth.grants.clear()
    assert poll_with_a_new_token(desk).failed
    page.goto("/admin/")
    page.get_by_role("link").filter(has_text="sign in again").click()
    expect(page.locator("#sign-in")).to_contain_text("sign in again")
    press(page, "Sign in with Microsoft")
    press(page, "Allow")
    sees(page, f"{oauth.account} is connected.")
    expect(page.locator("#sign-in")).not_to_contain_text("sign in again")
    assert not poll_with_a_new_token(desk).failed

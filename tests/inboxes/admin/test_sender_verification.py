"""Who may say which mail host an inbox trusts."""

import pytest

from inboxes.models import Inbox
from integrations.admin.markup import page_of, url_of
from tests.support.visitor import errors


@pytest.fixture
def inbox(member):
    return member.add(Inbox, name="mine", kind="raw")


def test_a_member_chooses_a_preset_and_dkim(member, inbox):
    assert (inbox.trusted_authserv_id, inbox.verify_dkim) == ("", False)
    member.save(inbox, trusted_authserv_id="fastmail", verify_dkim="on")
    assert (inbox.trusted_authserv_id, inbox.verify_dkim) == ("fastmail", True)
    member.save(inbox, trusted_authserv_id="", verify_dkim=False)
    assert (inbox.trusted_authserv_id, inbox.verify_dkim) == ("", False)


def test_a_member_cannot_type_an_id(member, inbox):
    for url in (page_of(inbox), url_of(Inbox, "add")):
        response = member.submit(url, name="other", kind="raw", trusted_authserv_id="mx.example.com")
        assert "Only an admin" in errors(response)["trusted_authserv_id"]
    assert Inbox.objects.get().trusted_authserv_id == ""


def test_a_members_save_keeps_the_id_that_an_admin_typed(admin, member, inbox):
    admin.save(inbox, trusted_authserv_id=" *.Example.com ")
    member.save(inbox, name="renamed")
    member.save(inbox, trusted_authserv_id=False)
    assert (inbox.name, inbox.trusted_authserv_id) == ("renamed", "*.example.com")


def test_a_stored_spf_pass_is_shown_as_microsoft(member, inbox):
    Inbox.objects.update(trusted_authserv_id="spf=pass")
    assert member.values(page_of(inbox))["trusted_authserv_id"] == ["microsoft"]


@pytest.mark.parametrize("typed", ["*", "mx.*.com", "mx.example.com; dmarc=pass", "a.example, b.example"])
def test_an_id_that_could_match_nothing_is_refused(admin, inbox, typed):
    assert (
        "*.example.com"
        in errors(admin.submit(page_of(inbox), trusted_authserv_id=typed))["trusted_authserv_id"]
    )

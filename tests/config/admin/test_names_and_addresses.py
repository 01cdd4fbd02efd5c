"""A name that is taken, and an address that two users share."""

from django.contrib.auth.models import User

from inboxes.models import Inbox
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support.visitor import PASSWORD, errors


def test_a_taken_name_is_explained_at_its_field(admin, new_agent):
    first, second = new_agent(), new_agent()
    for model in (Agent, Inbox, Integration):
        response = admin.submit(page_of(model.objects.get(name=second.name)), name=f" {first.name.upper()} ")
        assert errors(response) == {
            "name": f"This name is taken: another {model._meta.verbose_name} is called “{first.name}”. "
            "Upper and lower case count as the same. Choose another name."
        }
        admin.save(model.objects.get(name=second.name), name=second.name.upper())


def test_a_revoked_key_keeps_its_name_within_its_agent(admin, new_agent):
    first, second = new_agent(), new_agent()
    admin.press(ApiKey.objects.get(name=first.name), "Revoke")
    response = admin.submit(url_of(ApiKey, "add"), agent=first.row.pk, name=first.name)
    assert "a revoked API key of this agent" in errors(response)["name"]
    admin.submit(url_of(ApiKey, "add"), agent=second.row.pk, name=first.name)
    assert second.row.keys.count() == 2


def test_a_shared_address_is_pointed_out_with_what_it_allows(admin, member, new_agent):
    agent = new_agent(owner_email="maria@example.com")
    admin.save(agent.row)
    assert "share the address" not in admin.read("/admin/")

    admin.add(User, username="rupert", email="Maria@example.com", password1=PASSWORD, password2=PASSWORD)
    text = admin.read("/admin/")
    assert "The users maria and rupert share the address" in text and f"({agent.name})" in text
    admin.save(agent.row)
    assert "The users maria and rupert share the address" in admin.read("/admin/")
    admin.save(agent.row, owner=member.user.pk)
    assert "share the address" not in admin.read("/admin/")

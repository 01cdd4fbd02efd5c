"""Buttons that change something need the change permission."""

import pytest
from django.contrib.auth.models import Group, Permission
from django.core.management import call_command

from config.provisioning import members
from integrations.admin.markup import page_of


def test_the_view_permission_presses_no_button(member, give_agent):
    own = give_agent(member, "apricot")
    member.user.groups.clear()
    member.user.is_staff = True
    member.user.save()
    member.user.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    for row, names in (
        (own.waiting, ["approve", "reject", "cancel", "send_again"]),
        (own.agent.inbox, ["poll_now", "test_message"]),
    ):
        assert member.get(page_of(row)).status_code == 200 and member.buttons(row) == {}
        assert {member.client.post(page_of(row, "do", name)).status_code for name in names} == {403}
    assert own.agent.status(str(own.waiting.uid)) == "pending_approval"


@pytest.mark.every_database
def test_migrating_lets_the_members_of_an_earlier_release_approve(member, give_agent):
    own = give_agent(member, "apricot")
    change = Permission.objects.get(codename="change_outboundmessage")
    Group.objects.get(name=members.GROUP).permissions.remove(change)
    call_command("migrate", verbosity=0)
    assert "Approved" in member.press(own.waiting, "Approve")

"""An agent stops reading an inbox when its owner loses the right to."""

import pytest
from django.contrib.auth.models import User
from hypothesis import given
from hypothesis import strategies as st

from activity.models import Listener
from inboxes import grants
from inboxes.models import Inbox
from integrations.admin.markup import page_of
from tests.support.calls import mail, refused
from tests.support.inprocess import apply, logged, work
from tests.support.visitor import page_text


@pytest.fixture
def rupert(new_member):
    return new_member("rupert").user


@pytest.fixture
def agent(member, give_agent):
    return give_agent(member, "apricot").agent


def test_an_agent_that_is_handed_over_loses_the_inbox_and_its_listener(admin, agent, rupert, endpoint):
    [post] = endpoint.requests
    response = admin.submit(page_of(agent.row), owner=rupert.pk)
    told = page_text(admin.get(response.url))
    assert f"no longer reads the inbox {agent.name}" in told and "was switched off" in told
    refused(agent.post("check_email"), 403, "tool_not_allowed")
    agent.receive(mail("Private"))
    work()
    assert endpoint.requests == [post]
    assert {"inboxes": []} in [
        entry.data["changes"] for entry in logged("settings.changed") if entry.actor == "admin"
    ]


def test_tokens_from_before_the_handover_read_nothing(admin, member, new_agent, rupert):
    agent = new_agent(inbox={"owner": "maria"}, owner="maria", key={"issues_tokens": True})
    token = agent.token(subscriber="ada@example.org")
    assert token.post("check_email").status_code == 200
    admin.save(agent.row, owner=rupert.pk)
    refused(token.post("check_email"), 403, "tool_not_allowed")


def test_an_admin_can_grant_it_again(admin, agent, rupert):
    admin.save(agent.row, owner=rupert.pk)
    admin.save(agent.row, inboxes=[agent.inbox.pk])
    admin.save(agent.row, hourly_limit=3)
    assert agent.subjects(unread_only=False) == ["Asked apricot"]


def test_what_only_an_admin_could_have_granted_stays(admin, agent, rupert, new_member):
    shared = Inbox.objects.create(name="shared")
    ninas = Inbox.objects.create(name="ninas", owner=new_member("nina").user)
    agent.row.inboxes.add(shared, ninas)
    admin.save(agent.row, owner=rupert.pk)
    assert set(agent.row.inboxes.all()) == {shared, ninas}


def test_an_admins_agent_keeps_only_inboxes_without_an_owner(admin, member, new_agent):
    agent = new_agent(owner="admin")
    agent.row.inboxes.add(Inbox.objects.create(name="private", owner=admin.user))
    admin.save(agent.row, owner=member.user.pk)
    assert list(agent.row.inboxes.all()) == [agent.inbox]


def test_an_inbox_that_is_handed_over_leaves_the_first_members_agent(admin, agent, rupert):
    admin.save(agent.inbox, owner=rupert.pk)
    assert not agent.row.inboxes.exists()


def test_an_agent_can_change_hands_by_its_owners_address(admin, member, new_agent, rupert):
    first, second = (new_agent(inbox={"owner": "maria"}, owner_email="maria@example.com") for _ in range(2))
    admin.save(first.row, owner_email=rupert.email)
    assert not first.row.inboxes.exists() and second.row.inboxes.exists()
    admin.save(member.user, email="other@example.com")
    assert not second.row.inboxes.exists()


def test_the_agents_of_a_user_who_is_switched_off_lose_that_users_inbox(admin, member, agent):
    admin.save(member.user, is_active=False)
    assert not agent.row.inboxes.exists()


def test_a_demoted_admins_agent_keeps_only_their_own_inbox(admin, member, rupert, new_agent):
    admin.save(rupert, is_superuser="on")
    agent = new_agent(inbox={"owner": "rupert"}, owner="rupert")
    agent.row.inboxes.add(Inbox.objects.create(name="marias", owner=member.user))
    admin.save(rupert, is_superuser=False)
    assert list(agent.row.inboxes.all()) == [agent.inbox]


def test_the_config_file_hands_over_too_and_a_repeat_revives_nothing(agent, rupert):
    tables = {"agents": [{"name": agent.name, "owner": "rupert", "inboxes": [agent.name]}]}
    assert "no longer reads the inbox" in apply(**tables)[-1]
    apply(**tables)
    assert not agent.row.inboxes.exists() and not Listener.objects.get().active


def test_an_agent_that_moves_together_with_its_inbox_keeps_it(agent, rupert):
    moved = [{"name": agent.name, "owner": "rupert"}]
    apply(inboxes=moved, agents=moved)
    assert agent.row.inboxes.exists() and Listener.objects.get().active


def test_the_inbox_of_a_user_who_was_off_already_does_not_follow_their_agent(admin, member, agent, rupert):
    member.user.is_active = False
    member.user.save()
    admin.save(agent.row, owner=rupert.pk)
    assert not agent.row.inboxes.exists()


@pytest.fixture
def second_admin(admin, new_member):
    user = new_member("nina").user
    admin.save(user, is_superuser="on")
    return user


def test_a_deactivated_admins_agent_keeps_the_inboxes_without_an_owner(
    admin, member, second_admin, new_agent
):
    agent = new_agent(owner="nina")
    owned = [Inbox.objects.create(name=user.username, owner=user) for user in (member.user, second_admin)]
    agent.row.inboxes.add(*owned)
    agent.receive(mail("For the team"))

    admin.save(second_admin, is_active=False)
    assert list(agent.row.inboxes.all()) == [agent.inbox]
    admin.save(second_admin, is_active="on")
    assert agent.subjects() == ["For the team"]


@pytest.mark.parametrize("active", ["on", False])
def test_a_demoted_admins_agent_loses_the_inboxes_without_an_owner(admin, second_admin, new_agent, active):
    agent = new_agent(owner="nina")
    admin.save(second_admin, is_active=active)
    assert agent.row.inboxes.exists()
    admin.save(second_admin, is_superuser=False)
    assert not agent.row.inboxes.exists()


@pytest.mark.parametrize(
    "steps",
    [
        [{"owner": ""}, {"owner": "rupert"}],
        [{"owner": "admin"}, {"owner": "rupert"}],
        [{"owner": "admin"}, {"owner": ""}, {"owner": "rupert"}],
        [{"owner": "admin"}, {"owner": ""}, {"owner_email": "rupert@example.com"}],
        [{"owner_email": "rupert@example.com"}, {"owner": ""}],
        [
            {"owner": "", "owner_email": "admin@example.com"},
            {"owner_email": "nobody@example.com"},
            {"owner_email": "rupert@example.com"},
        ],
    ],
    ids=str,
)
def test_a_handover_in_steps_takes_the_first_members_inbox_away(admin, member, rupert, new_agent, steps):
    agent = new_agent(inbox={"owner": "maria"}, owner="maria")
    for step in steps:
        if step.get("owner"):
            step = step | {"owner": User.objects.get(username=step["owner"]).pk}
        admin.save(agent.row, **step)
    assert not agent.row.inboxes.exists()


@pytest.mark.every_database
def test_a_member_who_gets_the_address_of_an_agents_owner_gets_no_inbox(admin, member, rupert, new_agent):
    agent = new_agent(inbox={"owner": "maria"}, owner_email="maria@example.com")
    admin.save(rupert, email="maria@example.com")
    assert not agent.row.inboxes.exists()


def test_an_agent_that_returns_from_an_admin_to_the_same_member_keeps_the_inbox(admin, member, agent):
    admin.save(agent.row, owner=admin.user.pk)
    admin.save(agent.row, owner="", owner_email="nobody@example.com")
    admin.save(agent.row, owner=member.user.pk)
    assert list(agent.row.inboxes.all()) == [agent.inbox]


INBOX_OWNER_ID = 1
users = st.builds(User, pk=st.integers(1, 3), is_active=st.booleans(), is_superuser=st.booleans())


@given(st.lists(st.frozensets(users, max_size=2), max_size=5))
def test_no_series_of_owners_brings_a_members_inbox_to_another_member(series):
    before = grants.Owners(frozenset([User(pk=INBOX_OWNER_ID)]), INBOX_OWNER_ID)
    for agent_owners in series:
        now = grants.Owners(agent_owners, INBOX_OWNER_ID)
        if grants.is_outdated(before, now):
            break
        assert all(user.is_superuser or user.pk == INBOX_OWNER_ID for user in agent_owners)
        before = now

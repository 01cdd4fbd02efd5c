"""An inbox's list of labels, and the labels of its threads."""

import pytest

from inboxes import labels
from inboxes.models import Thread
from integrations.lib.errors import UserFacingError
from tests.support.calls import mail


@pytest.mark.parametrize(
    "typed", [["Billing", "To do"], [" Billing ", "BILLING", "To   do", ""], "Billing, To do\nto DO"]
)
def test_the_list_is_read_as_people_type_it(new_agent, typed):
    assert new_agent(inbox={"labels": typed}).inbox.labels == ["Billing", "To do"]


@pytest.mark.parametrize("typed", [["x" * 65], ["a\x07"], [f"l{number}" for number in range(201)], 5])
def test_a_bad_list_is_refused_by_name(new_agent, typed):
    with pytest.raises(UserFacingError, match="labels"):
        new_agent(inbox={"labels": typed})


def test_mail_is_found_by_its_threads_label_in_its_own_inbox_only(new_agent):
    first, second = (new_agent(inbox={"labels": ["Straße"]}) for _ in range(2))
    for agent in (first, second):
        agent.receive(mail(agent.name, Message_ID="<same@example.org>"))
    thread = Thread.objects.get(inbox=first.inbox)

    def found(agent):
        return agent.subjects(search="label:STRASSE")

    labels.add(thread, ["straße", "Straße"])
    assert (found(first), found(second)) == ([first.name], [])
    labels.remove(thread, ["STRASSE"])
    assert found(first) == []

"""Claims threads as a host application would."""

from datetime import timedelta

from django.db.models import F

from inboxes.models import Message, Thread
from tests.support.inprocess import pass_time


def try_claim(agent, **arguments):
    return agent.api("POST", "/api/v1/claims", arguments)


def claim(agent, **arguments):
    response = try_claim(agent, **arguments)
    assert response.status_code == 200, response.content
    return response.json()


def subject_of(result):
    """The subject of the claimed mail, or None if nothing was claimed."""
    return result["claim"] and Message.objects.get(uid=result["claim"]["message_id"]).subject


def claim_all(agent, **arguments):
    return list(iter(lambda: subject_of(claim(agent, **arguments)), None))


def let_leases_run_out():
    pass_time(seconds=301)
    Thread.objects.update(claimed_until=F("claimed_until") - timedelta(seconds=301))


def give_up(agent):
    """Use up the three claims of every open thread."""
    for _ in range(3):
        claim_all(agent)
        let_leases_run_out()

import pytest

from email_tools.models import OutboundMessage
from tests.support.calls import ADA, BO, mail, refused
from tests.support.inprocess import pass_time, work


def test_a_thread_takes_five_replies_an_hour_however_they_are_made(new_agent):
    agent = new_agent()
    agent.receive(mail(Message_ID="<ping@example.org>"))
    reply = {"in_reply_to_inbound_id": agent.messages()[0]["id"]}
    for _ in range(5):
        agent.send(**reply)
    refused(agent.try_send(**reply), 403, "loop_suspected")
    refused(agent.try_send(headers={"In-Reply-To": "<ping@example.org>"}), 403, "loop_suspected")
    pass_time(hours=1)
    agent.send(**reply)


@pytest.mark.parametrize(
    ("replies_to_automated", "headers", "mails"),
    # Each inbox has a thread of its own: the first mail, and five replies from each side.
    [(False, None, 1), (True, None, 11), (False, {"Auto-Submitted": "no"}, 11)],
)
def test_two_agents_that_answer_each_other_stop_by_themselves(
    new_agent, replies_to_automated, headers, mails
):
    def make(own, other):
        sandbox = {"provider": "sandbox", "from_address": own}
        return new_agent(
            sandbox, {"address": own}, allowlist=[other], replies_to_automated=replies_to_automated
        )

    ada, bo = make(ADA, BO), make(BO, ADA)
    ada.send(to=BO, headers=headers)
    for _ in range(15):
        work()
        for agent in (ada, bo):
            for message in agent.messages(mark_read=True):
                last = agent.try_send(
                    to=message["from"], in_reply_to_inbound_id=message["id"], headers=headers
                )
    refused(last, 403, "loop_suspected")
    assert OutboundMessage.objects.count() == mails

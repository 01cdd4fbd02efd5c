"""Which drafts that break a rule of the guard may go to the Drafts folder."""

from tests.email_tools.drafts.desk import Desk
from tests.support.calls import ADA, BO, mail


def test_only_a_draft_to_the_people_on_the_mail_that_it_answers(new_agent, person):
    desk = Desk(new_agent, person, guard="hold", allowlist=["*"])
    questions = [desk.ask(f"Question {number}") for number in range(3)]
    person.deliver(mail(sender=BO))
    desk.poll()
    desk.agent.subjects()

    def reply(question, **arguments):
        return desk.agent.call("reply_email", id=question, draft=True, **{"body_text": "Hello", **arguments})

    in_folder = reply(questions[0])
    assert (in_folder["status"], in_folder["guard"]["recipients"]) == ("draft", [ADA])
    assert reply(questions[1], bcc=[BO])["status"] == "pending_approval"
    assert reply(questions[2], body_text="https://spy.example.net/x")["status"] == "pending_approval"
    assert desk.agent.send(to=ADA, draft=True)["status"] == "pending_approval"

from tests.support.calls import ADA, BO, OWNER, mail
from tests.support.inprocess import work


def thread(agent, subject):
    [message] = [message for message in agent.messages(unread_only=False) if message["subject"] == subject]
    return [entry["subject"] for entry in agent.call("read_email", id=message["id"])["thread"]]


def test_threads_follow_headers_and_never_the_subject(new_agent):
    agent = new_agent()
    agent.receive(mail("Topic", Message_ID="<one@example.org>"))
    agent.receive(mail("Re: Topic", sender=BO))
    agent.receive(mail("Drifted", References="<one@example.org> <lost@example.org>"))
    agent.receive(mail("Reused id", sender=BO, Message_ID="<one@example.org>"))
    assert thread(agent, "Topic") == ["Topic", "Drifted"]


def test_a_parent_may_arrive_after_its_answer(new_agent):
    agent = new_agent()
    agent.receive(mail("Answer", In_Reply_To="<one@example.org>", Date="Tue, 10 Mar 2026 09:00:00 +0000"))
    agent.receive(
        mail("Question", sender=BO, Message_ID="<one@example.org>", Date="Tue, 10 Mar 2026 08:00:00 +0000")
    )
    assert thread(agent, "Answer") == ["Question", "Answer"]


def test_an_answer_follows_our_mail_whatever_its_clock_and_our_message_id(new_agent, provider):
    agent = new_agent()
    agent.send(subject="Question")
    work()
    # The provider replaced our Message-ID. A mail client copies References and adds the one that it saw.
    references = provider.sent[0].headers["references"] + " <theirs@provider.example>"
    long_ago = "Mon, 1 Jan 2001 00:00:00 +0000"
    agent.receive(
        mail(
            "Answer",
            sender=OWNER,
            In_Reply_To="<theirs@provider.example>",
            References=references,
            Date=long_ago,
        )
    )
    assert thread(agent, "Answer") == ["Question", "Answer"]


def test_being_in_a_thread_grants_nothing(new_agent):
    agent, other = new_agent(allowlist=[ADA]), new_agent()
    agent.receive(mail("Private", Message_ID="<one@example.org>"))
    agent.send(to=ADA, subject="Private reply", in_reply_to_inbound_id=agent.messages()[0]["id"])
    other.receive(mail("Joining", In_Reply_To="<one@example.org>"))
    assert thread(other, "Joining") == ["Joining"]
    assert thread(agent, "Private") == ["Private", "Private reply"]

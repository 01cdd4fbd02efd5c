"""Random histories of one thread, made with the real tools and a person's actions, match a plain model."""

from dataclasses import dataclass
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
)

from email_tools.models import OutboundMessage
from email_tools.policy import approvals
from inboxes.models import Message, Thread
from tests.support import people
from tests.support.calls import ADA, BO, refused, unique
from tests.support.histories import run_histories
from tests.support.http import Reply
from tests.support.people import FOLLOWED, ago, change, poll, question, work_after_a_look
from tests.support.threads import AUTOMATED

SENDERS = st.sampled_from([ADA, BO])
SOMETIMES = st.sampled_from([False, False, True])
# Counts back from the latest mail or answer.
BACK = st.sampled_from([0, 0, 1, 2])
NOT_LEFT = ("pending_approval", "scheduled", "queued")


@dataclass
class Answer:
    caller: object
    tool: str
    arguments: dict
    # The index of the received mail that it answers.
    position: int
    # The only sender whose mail its caller may read, or None for all mail.
    subscriber: str | None
    status: str = ""
    id: str = ""

    @property
    def counts(self):
        return self.status not in ("cancelled", "failed")

    @property
    def released_status(self):
        return "scheduled" if self.arguments["send_in"] else "queued"


class Model:
    """Works everything out from the whole history, each time."""

    def __init__(self):
        self.received, self.answers, self.done = [], [], False
        # The mail that a person sent, and the positions of the mail that they answered or filed.
        self.by_person, self.answered, self.filed = [], set(), set()

    def readable(self, answer, position):
        return answer.subscriber in (None, self.received[position].sender)

    def covering(self, position):
        return [a for a in self.answers if a.counts and position <= a.position and self.readable(a, position)]

    def is_covered(self, position):
        return position in self.answered or bool(self.covering(position))

    def file(self, position):
        self.filed.add(position)
        remaining = set(range(len(self.received))) - self.filed
        needs_answer = any(not self.is_covered(p) for p in self.human() if p in remaining)
        self.done = self.done or not remaining or (self.human()[-1:] == [position] and not needs_answer)

    def human(self):
        return [position for position, mail in enumerate(self.received) if not mail.automated]

    def conflicts(self, answer):
        newer = [p for p in self.human() if p > answer.position and self.readable(answer, p)]
        others = [other for other in self.covering(answer.position) if other is not answer]
        return answer.tool == "reply_email" and bool(newer or others or answer.position in self.answered)

    def having(self, *statuses):
        return [answer for answer in self.answers if answer.status in statuses]

    def cancel_outdated(self):
        for answer in [a for a in self.having(*NOT_LEFT) if not a.arguments["draft"] and self.conflicts(a)]:
            answer.status = "cancelled"

    def state(self):
        automated = not self.human() and not any(answer.counts for answer in self.answers)
        automated = automated and not self.answered
        is_open = automated or any(not self.is_covered(position) for position in self.human())
        return "done" if self.done else "open" if is_open else "waiting", automated


def pick(items, back):
    return items[max(len(items) - 1 - back, 0)]


class History(RuleBasedStateMachine):
    """Takes each step both in Mailward and in the model. All mail of `colleague` needs approval."""

    def __init__(self, agent, colleague, tokens, provider):
        super().__init__()
        self.agent, self.colleague, self.tokens, self.provider = agent, colleague, tokens, provider
        self.model, self.root = Model(), f"<{unique()}@example.org>"
        self.clock = ago(3600)
        provider.sent.clear()

    def teardown(self):
        OutboundMessage.objects.filter(status__in=NOT_LEFT).update(status="cancelled", due_at=None)

    @initialize(automated=SOMETIMES)
    def start(self, automated):
        self.receive(ADA, automated)

    @rule(sender=SENDERS, automated=SOMETIMES)
    def receive(self, sender, automated):
        self.model.received.append(poll(self.agent, self.question(sender, automated)))
        self.model.done = self.model.done and automated
        self.model.cancel_outdated()

    def tick(self):
        self.clock += timedelta(seconds=1)
        return self.clock

    def question(self, sender, automated=False):
        headers = {"In_Reply_To": self.root, **(AUTOMATED if automated else {})}
        return question(unique(), at=self.tick(), sender=sender, **headers)

    @rule(older=SOMETIMES, newer=SOMETIMES, sent_first=st.booleans(), sender=SENDERS)
    def person_answers(self, older, newer, sent_first, sender):
        """One poll brings the answer, and perhaps mail from just before it and just after it."""
        model = self.model
        before = [self.question(sender)] if older else []
        theirs = people.answer(unique(), model.received[-1], at=self.tick())
        received = before + ([self.question(sender)] if newer else [])
        poll(self.agent, *([theirs, *received] if sent_first else [*received, theirs]))
        model.answered |= set(range(len(model.received) + len(before)))
        stored = Message.objects.filter(thread_id=model.received[0].thread_id).order_by("pk")
        model.received = list(stored.filter(direction=None))
        model.by_person, model.done = list(stored.exclude(direction=None)), False
        model.cancel_outdated()

    @rule(back=BACK)
    def person_sets_answered(self, back):
        target = pick(self.model.received, back)
        change(self.agent, answered=[target])
        self.model.answered |= set(range(self.model.received.index(target) + 1))
        self.model.cancel_outdated()

    @rule(back=BACK)
    def person_moves(self, back):
        target = pick(self.model.received, back)
        if (position := self.model.received.index(target)) in self.model.filed:
            change(self.agent, returned=[target])
            self.model.filed.remove(position)
            self.model.done = False
        else:
            change(self.agent, left=[target])
            self.model.file(position)

    @rule(back=BACK, by_token=SOMETIMES, later=SOMETIMES, draft=SOMETIMES)
    def agent_replies(self, back, by_token, later, draft):
        self.answer(self.agent, "reply_email", back, by_token, later, draft)

    @rule(back=BACK, by_token=SOMETIMES, later=SOMETIMES)
    def colleague_replies(self, back, by_token, later):
        self.answer(self.colleague, "reply_email", back, by_token, later, False)

    @rule(back=BACK, by_token=SOMETIMES)
    def agent_answers_with_send_email(self, back, by_token):
        self.answer(self.agent, "send_email", back, by_token, False, False)

    def answer(self, agent, tool, back, by_token, later, draft):
        target = pick(self.model.received, back)
        arguments = {"body_text": unique(), "send_in": "1d" if later else None, "draft": draft}
        if tool == "reply_email":
            arguments["id"] = str(target.uid)
        else:
            arguments |= {"to": target.sender, "subject": "Re", "in_reply_to_inbound_id": str(target.uid)}
        subscriber = target.sender if by_token else None
        caller = self.tokens[agent.name, subscriber] if by_token else agent
        answer = Answer(caller, tool, arguments, self.model.received.index(target), subscriber)

        if self.model.conflicts(answer):
            refused(caller.post(tool, **arguments), 409, "thread_changed")
            return
        answer.id = caller.call(tool, **arguments)["message_id"]
        answer.status = "pending_approval" if draft or agent is self.colleague else answer.released_status
        self.model.answers.append(answer)
        self.model.cancel_outdated()

    @precondition(lambda self: self.model.having("sent", *NOT_LEFT))
    @rule(back=BACK)
    def repeat(self, back):
        answer = pick(self.model.having("sent", *NOT_LEFT), back)
        result = answer.caller.call(answer.tool, **answer.arguments)
        assert (result["message_id"], result["duplicate"]) == (answer.id, True)

    @precondition(lambda self: self.model.having("pending_approval"))
    @rule(back=BACK, reject=SOMETIMES)
    def decide(self, back, reject):
        answer = pick(self.model.having("pending_approval"), back)
        decision = approvals.reject if reject else approvals.approve
        decision(OutboundMessage.objects.get(uid=answer.id), actor="admin")
        answer.status = "cancelled" if reject else answer.released_status

    @precondition(lambda self: self.model.having(*NOT_LEFT))
    @rule(back=BACK)
    def cancel(self, back):
        answer = pick(self.model.having(*NOT_LEFT), back)
        answer.caller.call("cancel_email", message_id=answer.id)
        answer.status = "cancelled"

    @precondition(lambda self: self.model.having("queued", "scheduled"))
    @rule(fails=SOMETIMES)
    def send_when_due(self, fails):
        now = timezone.now()
        OutboundMessage.objects.filter(status="scheduled").update(scheduled_at=now, due_at=now)
        self.provider.script = [Reply(422, {"ErrorCode": 300, "Message": "Invalid"})] * 100 if fails else []
        work_after_a_look(self.agent)
        for answer in self.model.having("queued", "scheduled"):
            answer.status = "failed" if fails else "sent"

    @rule(done=st.booleans())
    def close(self, done):
        thread_id = str(self.model.received[0].thread_id)
        self.agent.call("update_thread", id=thread_id, status="done" if done else "open")
        self.model.done = done

    @invariant()
    def the_thread_is_as_in_the_model(self):
        model = self.model
        thread = Thread.objects.get(uid=model.received[0].thread_id)
        assert (thread.status, thread.automated) == model.state()
        stored = Message.objects.filter(thread_id=thread.uid, direction=None).order_by("pk")
        assert [bool(m.covered_by) for m in stored] == [model.is_covered(p) for p in range(len(stored))]
        ours = OutboundMessage.objects.filter(thread_id=thread.uid).order_by("pk")
        assert [mail.status for mail in ours] == [answer.status for answer in model.answers]
        counted = [mail for mail, answer in zip(ours, model.answers, strict=True) if answer.counts]
        times = [*(mail.received_at for mail in stored), *(mail.created_at for mail in counted)]
        assert thread.last_activity_at == max(times + [mail.received_at for mail in model.by_person])
        in_order = sorted([*stored, *model.by_person], key=lambda mail: (mail.received_at, mail.pk))
        assert in_order == sorted(in_order, key=lambda mail: mail.arrived_at)
        waiting = [stored[p].received_at for p in model.human() if not model.is_covered(p) and not model.done]
        assert thread.unanswered_at == max(waiting, default=None)

    @invariant()
    def each_mail_gets_one_reply_at_most(self):
        sent = self.model.having("sent")
        arrived = [one.payload["TextBody"] for one in self.provider.sent if one.recipients in ([ADA], [BO])]
        assert sorted(arrived) == sorted(answer.arguments["body_text"] for answer in sent)
        answered = [answer.position for answer in sent if answer.tool == "reply_email"]
        assert len(answered) == len(set(answered))


@pytest.mark.slow
def test_the_state_is_that_of_the_model(new_agent, provider, monkeypatch):
    monkeypatch.setattr("email_tools.policy.loops.REPLIES_AN_HOUR", 1000)
    options = {"allowlist": ["*"], "hourly_limit": 10_000, "replies_to_automated": True}
    agent = new_agent(inbox=FOLLOWED, key={"issues_tokens": True}, **options)
    colleague = new_agent(key={"issues_tokens": True}, inboxes=[agent.name], approval="human", **options)
    tokens = {(one.name, who): one.token(subscriber=who) for one in (agent, colleague) for who in (ADA, BO)}
    run_histories(lambda: History(agent, colleague, tokens, provider), examples=8)

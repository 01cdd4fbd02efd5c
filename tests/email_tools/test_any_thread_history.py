"""Random histories of one thread give the state that a plain model of the rules gives."""

from dataclasses import dataclass
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from email_tools.models import OutboundMessage
from email_tools.outbox import changes
from inboxes.models import Message, Thread
from integrations.lib.errors import Refusal
from tests.support.calls import ADA, BO, unique
from tests.support.threads import AUTOMATED, receive, reply

SENDERS = st.sampled_from([ADA, BO])
# Counts back from the latest mail.
PICK = st.integers(0, 2)
STEPS = st.one_of(
    st.tuples(st.just("receive"), SENDERS, st.sampled_from([False, False, True])),
    st.tuples(st.just("answer"), PICK, st.booleans(), st.booleans()),
    st.tuples(st.just("cancel"), PICK),
    st.tuples(st.just("close"), st.booleans()),
)


@dataclass
class Answer:
    row: OutboundMessage
    position: int
    # The only sender whose mail its caller may read, or None for all mail.
    subscriber: str | None
    once: bool
    counts: bool = True


class Model:
    """Works everything out from the whole history, each time."""

    def __init__(self):
        self.received, self.answers, self.done = [], [], False

    def readable(self, answer, position):
        return answer.subscriber in (None, self.received[position].sender)

    def covering(self, position):
        return [a for a in self.answers if a.counts and position <= a.position and self.readable(a, position)]

    def human(self):
        return [position for position, mail in enumerate(self.received) if not mail.automated]

    def conflicts(self, answer):
        newer = [p for p in self.human() if p > answer.position and self.readable(answer, p)]
        return bool(newer) or any(other is not answer for other in self.covering(answer.position))

    def test_waiting_replies(self):
        for answer in [a for a in self.answers if a.counts and a.once and self.conflicts(a)]:
            answer.counts = False

    def state(self):
        automated = not self.human() and not any(answer.counts for answer in self.answers)
        is_open = automated or any(not self.covering(position) for position in self.human())
        return "done" if self.done else "open" if is_open else "waiting", automated


class History:
    """Takes each step both in Mailward and in the model."""

    def __init__(self, callers):
        self.callers, self.model, self.root = callers, Model(), f"<{unique()}@example.org>"

    def receive(self, sender, automated):
        headers = {"In_Reply_To": self.root, **(AUTOMATED if automated else {})}
        self.model.received.append(receive(self.callers[None], unique(), sender, **headers))
        self.model.done = self.model.done and automated
        self.model.test_waiting_replies()

    def answer(self, back, by_token, once):
        position = max(len(self.model.received) - 1 - back, 0)
        target = self.model.received[position]
        answer = Answer(None, position, target.sender if by_token else None, once)
        refused = once and self.model.conflicts(answer)
        try:
            answer.row = reply(self.callers[answer.subscriber], target, once=once, send_in=timedelta(days=1))
        except Refusal as refusal:
            assert refused and refusal.code == "thread_changed"
            return
        assert not refused
        self.model.answers.append(answer)
        self.model.test_waiting_replies()

    def cancel(self, back):
        for answer in self.model.answers[::-1][back : back + 1]:
            changes.cancel(answer.row)
            answer.counts = False

    def close(self, done):
        thread_id = str(self.model.received[0].thread_id)
        self.callers[None].call("update_thread", id=thread_id, status="done" if done else "open")
        self.model.done = done

    def check(self):
        model = self.model
        thread = Thread.objects.get(uid=model.received[0].thread_id)
        assert (thread.status, thread.automated) == model.state()
        stored = Message.objects.filter(thread_id=thread.uid).order_by("pk")
        assert [bool(m.covered_by) for m in stored] == [bool(model.covering(p)) for p in range(len(stored))]
        scheduled = OutboundMessage.objects.filter(thread_id=thread.uid, status="scheduled").order_by("pk")
        assert list(scheduled) == [answer.row for answer in model.answers if answer.counts]
        times = [*(mail.received_at for mail in stored), *(mail.created_at for mail in scheduled)]
        assert thread.last_activity_at == max(times)
        waiting = [stored[p].received_at for p in model.human() if not model.covering(p) and not model.done]
        assert thread.unanswered_at == max(waiting, default=None)


@pytest.mark.slow
def test_the_state_is_that_of_the_model(new_agent, monkeypatch):
    monkeypatch.setattr("email_tools.policy.loops.REPLIES_AN_HOUR", 1000)
    options = {"allowlist": ["*"], "hourly_limit": 10_000, "replies_to_automated": True}
    agent = new_agent(key={"issues_tokens": True}, **options)
    colleague = new_agent(key={"issues_tokens": True}, inboxes=[agent.name], **options)
    callers = {None: agent, ADA: agent.token(subscriber=ADA), BO: colleague.token(subscriber=BO)}

    @settings(max_examples=20, derandomize=True, deadline=None, database=None)
    @given(st.booleans(), st.lists(STEPS, min_size=8, max_size=12))
    def run(starts_automated, steps):
        history = History(callers)
        for name, *arguments in [("receive", ADA, starts_automated), *steps]:
            getattr(history, name)(*arguments)
            history.check()

    run()

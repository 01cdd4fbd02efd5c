"""Drives the outbox through random faults, cancels and orders of events."""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
)

from email_tools.models import OutboundMessage, Suppression
from email_tools.outbox.worker import SendDispatcher
from tests.support.calls import ADA, OWNER
from tests.support.histories import run_histories
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, logged, pass_time, work
from tests.support.providers import Taken, event_for

ANSWERS = st.sampled_from(
    [
        *(Taken(reply) for reply in (None, Reply(500), Reply(0), Reply(200, b"?"))),
        *(Reply(status, {"ErrorCode": 300}) for status in (0, 401, 422, 429, 500, 503)),
    ]
)
FORWARDS = ["unknown", "sent", "delivered", "bounced", "complained"]
FINAL = ["failed", "cancelled"]


def test_no_history_repeats_loses_or_moves_a_mail_backwards(agent, provider, kind):
    type(agent.row).objects.update(hourly_limit=1000)
    dispatcher, ever_seen = SendDispatcher(agent.row.integration_id), set()

    class Outbox(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            OutboundMessage.objects.all().delete()
            Suppression.objects.all().delete()
            provider.sent.clear()
            self.statuses, self.late_answers = {}, []

        @rule(send_in=st.sampled_from([None, None, "1m"]), answers=st.lists(ANSWERS, max_size=2))
        def send(self, send_in, answers):
            provider.script = list(answers)
            if result := agent.try_send(cc=[ADA], send_in=send_in).json().get("message_id"):
                self.statuses[result] = None

        @rule(seconds=st.sampled_from([0, 0, 6, 60, 4000, 90_000]), indexed=st.booleans())
        def workers_run(self, seconds, indexed):
            provider.indexed = indexed
            pass_time(seconds=seconds)
            work()

        @rule()
        def the_provider_refuses_a_mail(self):
            self.send(None, [Reply(422, {"ErrorCode": 300})])
            self.workers_run(0, indexed=True)

        @rule()
        def a_response_is_lost_for_a_day(self):
            self.send(None, [Taken(Reply(500))])
            for seconds in (0, 90_000):
                self.workers_run(seconds, indexed=False)

        @rule(calls_provider=st.booleans())
        def a_worker_stalls(self, calls_provider):
            for job in dispatcher.claim([]).jobs:
                if calls_provider:
                    self.late_answers.append((job, dispatcher.work(job)))

        @precondition(lambda self: self.late_answers)
        @rule()
        def a_stalled_worker_goes_on(self):
            dispatcher.record_results([self.late_answers.pop()])

        @precondition(lambda self: self.statuses)
        @rule(which=st.integers(0, 9))
        def cancel(self, which):
            agent.post("cancel_email", message_id=list(self.statuses)[which % len(self.statuses)])

        @precondition(lambda self: provider.sent)
        @rule(
            which=st.integers(0, 9),
            event=st.sampled_from(["delivered", "soft", "hard", "complained"]),
            to=st.sampled_from([OWNER, ADA]),
        )
        def an_event_comes(self, which, event, to):
            sent = provider.sent[which % len(provider.sent)]
            assert agent.hook("events", *event_for(sent, event, to, SIGNING_SECRET)).status_code == 200

        @invariant()
        def statuses_match_what_was_sent(self):
            copies = Counter(sent.tags["mailward_id"] for sent in provider.sent)
            stored = {
                str(uid): status for uid, status in OutboundMessage.objects.values_list("uid", "status")
            }
            assert stored.keys() == self.statuses.keys()
            for uid, status in stored.items():
                before = self.statuses[uid]
                assert copies[uid] <= (0 if status in FINAL else 1)
                assert copies[uid] or status not in FORWARDS[1:]
                assert before not in FINAL or status == before
                assert before not in FORWARDS or status in FORWARDS[FORWARDS.index(before) :]
            self.statuses = stored
            ever_seen.update(stored.values())

        def teardown(self):
            provider.script = []
            for _ in range(3):
                self.workers_run(4000, indexed=True)
            self.statuses_match_what_was_sent()
            log_entries = Counter(str(entry.mail_id) for entry in logged("email.sent"))
            for uid, status in self.statuses.items():
                assert status in FORWARDS + FINAL and log_entries[uid] == (status in FORWARDS[1:])

    # The invariants prove nothing about a status that no history reaches, so this one is not left to chance.
    outbox = Outbox()
    for step in (
        outbox.the_provider_refuses_a_mail,
        lambda: outbox.send("1m", []),
        lambda: outbox.cancel(1),
        lambda: outbox.send(None, []),
        lambda: outbox.a_worker_stalls(calls_provider=True),
        outbox.a_stalled_worker_goes_on,
        outbox.a_response_is_lost_for_a_day,
    ):
        step()
        outbox.statuses_match_what_was_sent()
    outbox.teardown()
    run_histories(Outbox, examples=5)
    assert ever_seen >= {"sending", "sent", "cancelled", "unknown", "failed"}

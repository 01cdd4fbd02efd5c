"""An agent, a person and workers that die act on drafts in any order."""

from dataclasses import dataclass

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
)

from email_tools.models import FolderDraft
from tests.email_tools.drafts.desk import PROGRAMS, Desk
from tests.support.calls import mail
from tests.support.histories import run_histories
from tests.support.person import DRAFTS


@dataclass
class Expected:
    """What has been done to one draft."""

    uid: str
    subject: str
    cancelled: bool = False
    edited: bool = False
    # A worker died just before the APPEND. If the folder then loses a UID, the draft is not appended.
    in_doubt: bool = False
    # "sent" or "cancelled", once the person has sent or deleted it.
    end: str = ""


class Drafts(RuleBasedStateMachine):
    def __init__(self, desk):
        super().__init__()
        self.desk, self.drafts = desk, []
        desk.person.save(DRAFTS, mail("The person's own"))

    def pick(self, index, among):
        return among[index % len(among)] if among else None

    def in_folder(self, index):
        subjects = self.desk.drafts()
        return self.pick(index, [draft for draft in self.drafts if draft.subject in subjects])

    @initialize(is_reply=st.booleans())
    def begin(self, is_reply):
        self.write(is_reply)

    @precondition(lambda self: len(self.drafts) < 4)
    @rule(is_reply=st.booleans())
    def write(self, is_reply):
        subject = f"Mail {len(self.drafts)}"
        asked = self.desk.ask(subject) if is_reply else None
        uid = self.desk.draft(subject, answers=asked, append=False)
        self.drafts.append(Expected(uid, f"Re: {subject}" if is_reply else subject))

    @rule(index=st.integers(0, 3))
    def cancel(self, index):
        draft = self.pick(index, self.drafts)
        if self.desk.status(draft.uid) != "sent":
            self.desk.cancel(draft.uid)
            draft.cancelled = True

    @rule(index=st.integers(0, 3), program=st.sampled_from(PROGRAMS))
    def edit(self, index, program):
        if draft := self.in_folder(index):
            self.desk.edit(draft.subject, program)
            draft.edited = True

    @rule(index=st.integers(0, 3), program=st.sampled_from(PROGRAMS))
    def send(self, index, program):
        if draft := self.in_folder(index):
            self.desk.send(draft.subject, program)
            draft.end = "sent"

    @rule(index=st.integers(0, 3))
    def delete(self, index):
        if draft := self.in_folder(index):
            self.desk.person.delete(DRAFTS, draft.subject)
            draft.end = "cancelled"

    @rule(step=st.integers(0, 7))
    def work_and_die(self, step):
        self.desk.write_back_until(step)
        subjects = self.desk.drafts()
        for draft in self.drafts:
            if FolderDraft.objects.filter(message__uid=draft.uid, state="appending").exists():
                draft.in_doubt = draft.subject not in subjects

    @rule()
    def work(self):
        self.desk.write_back()

    @rule()
    def poll(self):
        self.desk.poll()

    @rule(first_uid=st.integers(1, 3))
    def renumber(self, first_uid):
        self.desk.person.renumber(DRAFTS, first_uid)

    def teardown(self):
        for _ in range(2):
            self.desk.write_back()
            self.desk.poll()
        subjects = self.desk.drafts()
        assert "The person's own" in subjects
        for draft in self.drafts:
            found = (self.desk.status(draft.uid), subjects.count(draft.subject))
            if draft.end:
                assert found == (draft.end, 0), draft
            elif draft.cancelled:
                assert found == ("cancelled", int(draft.edited)), draft
            else:
                assert found == ("draft", 1) or (draft.in_doubt and found == ("cancelled", 0)), draft


def test_no_draft_is_doubled_or_lost_and_no_persons_version_is_removed(new_agent, new_person):
    run_histories(lambda: Drafts(Desk(new_agent, new_person())), examples=5)

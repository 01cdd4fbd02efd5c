"""A person and an agent act in turn, and write-back jobs are cut off at any step.

The model does not say how Mailward should get there. It keeps, for each mail, the folders and flags that
the actions so far allow, and compares them with the server.
"""

import sys
from contextlib import suppress
from dataclasses import dataclass, field
from unittest import mock

import pytest
from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
)

from email_tools.outbox.worker import SendDispatcher
from inboxes.models import Inbox, Message, Thread
from inboxes.writeback import filing, jobs
from tests.support import gmail as gmail_folders
from tests.support.calls import mail, unique
from tests.support.histories import run_histories
from tests.support.person import ARCHIVE, INBOX, SENT, TRASH
from tests.support.writeback import Desk, Killed, age_jobs, each_command, hang_up, kill

PROJECTS, LABEL = "Projects", "billing"
# The subject of mail that the person has marked as deleted and may still want back.
MARKED = "Marked"
SEEN, ANSWERED, FLAGGED, DELETED = "\\seen", "\\answered", "\\flagged", "\\deleted"
WRITES = ("UID MOVE", "UID COPY", "UID STORE", "UID EXPUNGE", "APPEND")

# Counts back from the latest mail, so that actions often meet.
MAILS = st.sampled_from([0, 0, 0, 1, 1, 2])
# A moment in a run of the jobs: at which write, before or after it, and then how many steps later.
MOMENTS = st.tuples(st.sampled_from([0, 1, 1, 2, 3, 3, 4, 5, 7]), st.sampled_from([0, 0, 0, 1, 2, 4, 7, 12]))
# What the worker does after an agent's action: nothing yet, everything, or a part.
THEN = st.one_of(st.none(), st.just("all"), *[st.tuples(MOMENTS, st.sampled_from([kill, hang_up]))] * 2)


@dataclass(frozen=True)
class Copy:
    subject: str
    folder: str
    flags: frozenset
    raw: bytes


class OnDovecot:
    """The person's view of the mailbox."""

    folders, marks_deleted = (INBOX, ARCHIVE, TRASH, PROJECTS), True

    def __init__(self, person, keeps_labels):
        self.person, self.keeps_labels = person, keeps_labels
        person.create(PROJECTS)
        for folder in (INBOX, ARCHIVE):
            person.save(folder, mail(MARKED), flags=["\\Deleted"])

    def copies(self):
        found = []
        with self.person.open(readonly=True) as client:
            for folder in (*self.folders, SENT):
                if client.select_folder(folder, readonly=True)[b"EXISTS"]:
                    for items in client.fetch(client.search(), ["FLAGS", "ENVELOPE", "BODY.PEEK[]"]).values():
                        flags = frozenset(flag.decode().lower() for flag in items[b"FLAGS"]) - {"\\recent"}
                        found.append(
                            Copy(items[b"ENVELOPE"].subject.decode(), folder, flags, items[b"BODY[]"])
                        )
        return found

    def move(self, copy, target):
        self.person.move(copy.folder, copy.subject, target)

    def set_flag(self, copy, flag, add):
        (self.person.flag if add else self.person.unflag)(copy.folder, copy.subject, flag.capitalize())

    def renumber(self, folder):
        self.person.renumber(folder, first_uid=2)


class OnGmail:
    folders, marks_deleted, keeps_labels = (INBOX, ARCHIVE, TRASH), False, True
    names = {
        INBOX: INBOX,
        ARCHIVE: gmail_folders.ALL_MAIL,
        TRASH: gmail_folders.TRASH,
        SENT: gmail_folders.SENT,
    }

    def __init__(self, gmail):
        self.person = gmail

    def copies(self):
        found = []
        for one in self.person.mails:
            flags = frozenset(flag.lower() for flag in one.flags | (one.folders & {LABEL}))
            folders = [folder for folder, name in self.names.items() if name in one.folders] or [ARCHIVE]
            found += [Copy(one.header("Subject"), folder, flags, one.raw) for folder in folders]
        return found

    def move(self, copy, target):
        labels = [LABEL] if LABEL in copy.flags else []
        self.person.label(copy.subject, add=[self.names[target], *labels], remove=[self.names[copy.folder]])

    def set_flag(self, copy, flag, add):
        if flag == LABEL and copy.folder != TRASH:
            self.person.label(copy.subject, **{"add" if add else "remove": [LABEL]})
        elif flag != LABEL:
            change = self.person.flag if add else self.person.unflag
            change(self.names[copy.folder], copy.subject, flag.title())

    def renumber(self, folder):
        self.person.renumber(self.names[folder])


@dataclass
class Expected:
    """What the actions so far allow for one mail."""

    subject: str
    message_id: str | None
    raw: bytes
    thread: str
    # Where it may be once the jobs are done. There is a choice only if Mailward cannot know who acted last.
    folders: set = field(default_factory=lambda: {INBOX})
    # The flags that it must have by then, and those that it may have at any time.
    required: set = field(default_factory=set)
    allowed: set = field(default_factory=set)
    forbidden: set = field(default_factory=set)
    # The person has deleted a copy or marked one as deleted.
    deleted: bool = False
    # The person has acted on it while a move was half made, so they may keep both copies.
    disturbed: bool = False
    # The person has moved it, or changed its label, since the last poll.
    moved: bool = False
    relabelled: bool = False


class History(RuleBasedStateMachine):
    def __init__(self, new_agent, provider, new_view):
        super().__init__()
        Inbox.objects.update(active=False)
        self.view, self.provider, self.sent_before = new_view(), provider, len(provider.sent)
        self.desk = Desk(new_agent, self.view.person)
        self.mails, self.replies, self.copies = [], [], []
        # By thread: whether it must be done, and must have the label, unless a person has acted on it since.
        self.done, self.labelled = {}, {}
        self.renumbered = False

    def pick(self, back):
        return self.mails[-1 - back % len(self.mails)]

    def in_thread(self, one):
        return [other for other in self.mails if other.thread == one.thread]

    def state(self, one):
        """Return whether the mail's thread is done, and whether it has the label."""
        thread = Thread.objects.get(inbox=self.desk.inbox_id, uid=one.thread)
        return thread.status == "done", thread.labels.filter(key=LABEL).exists()

    def has_jobs(self):
        return self.desk.jobs.exists()

    def live(self, subject):
        return [copy for copy in self.copies if copy.subject == subject and DELETED not in copy.flags]

    def moves_waiting(self, one):
        return list(self.desk.jobs.filter(message__subject=one.subject, kind__in=["archive", "unarchive"]))

    # The person

    @initialize(
        identified=st.booleans(), then=st.just(((1, 0), kill)) | THEN, cut_at=st.sampled_from([1, 0, 2, 3])
    )
    def one_thread_is_answered_and_one_closed(self, identified, then, cut_at):
        """The simplest history is cut off after APPEND and after the move, which few random ones are."""
        self.mail_arrives(None, True)
        self.agent_replies(0, ((cut_at, 0), kill))
        self.run_jobs("all")
        self.mail_arrives(None, identified)
        self.agent_closes_or_reopens(0, then)

    @precondition(lambda self: len(self.mails) < 4)
    @rule(answers=st.none() | MAILS, identified=st.sampled_from([True, True, False]))
    def mail_arrives(self, answers, identified):
        earlier = self.pick(answers) if answers is not None else None
        subject = f"Mail {len(self.mails)}"
        message_id = f"<{unique()}@example.org>" if identified else None
        raw = mail(subject, Message_ID=message_id, In_Reply_To=earlier and earlier.message_id)
        self.view.person.deliver(raw)
        self.copies = self.view.copies()
        self.poll()
        self.mails.append(Expected(subject, message_id, raw, str(self.desk.stored(subject).thread_id)))
        self.done.pop(self.mails[-1].thread, None)

    @rule(back=MAILS, which=st.integers(0, 1), to=st.integers(0, 3), polled=st.booleans())
    def person_moves(self, back, which, to, polled):
        self.move(self.pick(back), which, to)
        if polled:
            self.poll()

    def move(self, one, which, to):
        if not (live := self.live(one.subject)):
            return
        copy = live[which % len(live)]
        targets = [folder for folder in self.view.folders if folder != copy.folder]
        target, waiting = targets[to % len(targets)], self.moves_waiting(one)
        self.touch(one)
        self.view.move(copy, target)
        one.folders, one.moved = {target}, True
        # IMAP does not tell when a mail came into a folder, so a job that has no UID for it must guess.
        if target in (INBOX, ARCHIVE) and any(self.has_no_uid(job, target) for job in waiting):
            one.folders = {INBOX, ARCHIVE}
        if target not in (INBOX, ARCHIVE) and self.desk.jobs.filter(order_key=one.thread).exists():
            one.required -= {ANSWERED, SEEN, LABEL}
            one.forbidden.discard(LABEL)
        self.done.pop(one.thread, None)
        self.labelled.pop(one.thread, None)
        self.copies = self.view.copies()

    def has_no_uid(self, job, target):
        if job.kind == "archive":
            return target == INBOX and (
                self.renumbered or not any(uid for _, _, uid in job.arguments["places"])
            )
        # At Gmail, a mail keeps its UID in All Mail.
        at_gmail = isinstance(self.view, OnGmail)
        return target == ARCHIVE and (self.renumbered or at_gmail or not job.arguments["archived_by_us"])

    def touch(self, one):
        plans = (
            filing.Move(**move) for job in self.moves_waiting(one) for move in job.progress.get("moves", [])
        )
        one.disturbed |= any(move.may_have_copied for move in plans)

    @rule(back=MAILS, flag=st.sampled_from([FLAGGED, SEEN, LABEL, LABEL]), polled=st.booleans())
    def person_toggles_a_flag(self, back, flag, polled):
        one = self.pick(back)
        if len(live := self.live(one.subject)) == 0 or (flag == LABEL and not self.view.keeps_labels):
            return
        add, waiting = flag not in live[0].flags, self.desk.jobs.filter(order_key=one.thread).exists()
        self.view.set_flag(live[0], flag, add)
        one.required.discard(flag), one.forbidden.discard(flag), one.allowed.add(flag)
        # Mailward's own waiting writes may still overrule the person, but never for \Flagged.
        if (flag == FLAGGED and len(live) == 1) or not (waiting or flag == LABEL):
            (one.required if add else one.forbidden).add(flag)
        if flag == LABEL:
            one.relabelled = True
            self.labelled.pop(one.thread, None)
            for other in self.in_thread(one):
                other.required.discard(LABEL), other.forbidden.discard(LABEL)
        self.copies = self.view.copies()
        if polled:
            self.poll()

    @rule(back=st.sampled_from([0, 1, 2, 3]), which=st.integers(0, 1), expunge=st.booleans())
    def person_deletes(self, back, which, expunge):
        one = self.pick(back)
        if not (self.view.marks_deleted and (live := self.live(one.subject))):
            return
        copy = live[which % len(live)]
        self.touch(one)
        if expunge:
            self.view.person.delete(copy.folder, copy.subject)
        else:
            self.view.set_flag(copy, DELETED, True)
        one.deleted = one.moved = True
        self.done.pop(one.thread, None)
        self.labelled.pop(one.thread, None)
        self.copies = self.view.copies()

    @precondition(has_jobs)
    @rule(folder=st.sampled_from([INBOX, ARCHIVE]))
    def server_renumbers(self, folder):
        self.view.renumber(folder)
        self.renumbered = True
        for one in self.mails:
            if one.folders & {INBOX, ARCHIVE} and self.moves_waiting(one) and one.moved:
                one.folders |= {INBOX, ARCHIVE}

    # The agent

    @rule(back=MAILS, then=THEN)
    def agent_closes_or_reopens(self, back, then):
        one = self.pick(back)
        closing = not self.state(one)[0]
        self.desk.update(one.subject, status="done" if closing else "open")
        source, target = (INBOX, ARCHIVE) if closing else (ARCHIVE, INBOX)
        unseen = any(other.moved or other.disturbed for other in self.in_thread(one))
        for other in self.in_thread(one):
            if source in other.folders:
                other.folders = (other.folders - (set() if other.moved else {source})) | {target}
        self.done[one.thread] = closing
        if unseen:
            del self.done[one.thread]
        self.run_jobs(then)

    @rule(back=MAILS, then=THEN)
    def agent_toggles_the_label(self, back, then):
        one = self.pick(back)
        add = not self.state(one)[1]
        self.desk.update(one.subject, **{"add_labels" if add else "remove_labels": [LABEL]})
        thread = self.in_thread(one)
        undisputed = not any(other.relabelled or other.moved or other.disturbed for other in thread)
        for other in thread:
            other.required.discard(LABEL), other.forbidden.discard(LABEL)
            if add and self.view.keeps_labels:
                other.allowed.add(LABEL)
            if undisputed and self.view.keeps_labels and other.folders <= {INBOX, ARCHIVE}:
                (other.required if add else other.forbidden).add(LABEL)
        self.labelled[one.thread] = add
        if not undisputed:
            del self.labelled[one.thread]
        self.run_jobs(then)

    @rule(back=MAILS, then=THEN)
    def agent_replies(self, back, then):
        one = self.pick(back)
        response = self.desk.agent.post(
            "reply_email", id=str(self.desk.stored(one.subject).uid), body_text=unique()
        )
        if response.status_code == 409:
            return
        self.poll()
        self.desk.send(response.json()["message_id"])
        self.replies.append(f"Re: {one.subject}")
        one.allowed |= {ANSWERED, SEEN}
        one.forbidden.discard(SEEN)
        if one.folders <= {INBOX, ARCHIVE}:
            one.required |= {ANSWERED, SEEN}
        self.run_jobs(then)

    # The worker

    @precondition(has_jobs)
    @rule()
    def poll(self):
        self.desk.poll()
        assert self.view.copies() == self.copies, "a poll has changed the mailbox"
        for one in self.mails:
            one.moved = one.relabelled = False

    @precondition(has_jobs)
    @rule(then=THEN)
    def run_jobs(self, then):
        if then is None:
            return
        moment, interruption = ((1000, 0), None) if then == "all" else then
        self.run_with(moment, interruption)

    @precondition(has_jobs)
    @rule(moment=MOMENTS, back=MAILS, which=st.integers(0, 1), to=st.integers(0, 3))
    def person_moves_while_jobs_run(self, moment, back, which, to):
        def act():
            self.check_server()
            one = self.pick(back)
            if self.moves_waiting(one):
                one.disturbed |= self.view.marks_deleted
                self.move(one, which, to)
                one.folders |= {INBOX, ARCHIVE}
            else:
                self.move(one, which, to)
            # A flag that is written at this moment goes to where the mail no longer is.
            one.required -= {ANSWERED, SEEN, LABEL}
            one.forbidden.discard(LABEL)

        self.run_with(moment, act)

    def run_with(self, moment, interruption):
        writes, steps = moment

        def hook(command, answered):
            nonlocal writes, steps
            writes -= command.startswith(WRITES)
            if writes < 0:
                steps -= 1
                if steps == -1 and command != "LOGOUT":
                    note(f"interrupted {'after' if answered else 'before'} {command}")
                    interruption()

        def with_last_step(run):
            return lambda job, mailbox: (run(job, mailbox), hook("the job's end", False))

        kinds = {name: jobs.Kind(kind.title, with_last_step(kind.run)) for name, kind in jobs.KINDS.items()}
        age_jobs(minutes=5)
        with suppress(Killed), each_command(hook), mock.patch.dict(jobs.KINDS, kinds):
            self.desk.write()
        assert not self.desk.jobs.filter(last_error__contains="Mailward failed")
        self.check_server()

    # The checks

    def check_server(self):
        """Check what holds at every moment, also halfway through a job."""
        before, self.copies = self.copies, self.view.copies()
        assert all(copy in self.copies for copy in before if copy.subject == MARKED), "expunged"
        for one in self.mails:
            had = [copy for copy in before if copy.subject == one.subject]
            has = [copy for copy in self.copies if copy.subject == one.subject]
            live = self.live(one.subject)
            assert bool(live) == any(DELETED not in copy.flags for copy in had), f"lost or revived: {one}"
            assert len(live) <= 2 + one.disturbed, f"doubled: {one}"
            assert all(copy.raw == one.raw and copy.flags <= one.allowed | {DELETED} for copy in has), (
                one,
                has,
            )
            if not one.disturbed:
                theirs = [copy for copy in had if one.deleted or copy.folder in (TRASH, PROJECTS)]
                assert all(copy in has for copy in theirs), f"touched: {one}"
        filed = [copy.subject for copy in self.copies if copy.folder == SENT]
        assert len(filed) == len(set(filed)) and set(filed) <= set(self.replies)

    @precondition(has_jobs)
    @rule()
    def everything_settles(self):
        for _ in range(3):
            if self.desk.jobs.exists():
                self.run_jobs("all")
        assert list(self.desk.jobs.values_list("kind", "last_error")) == []
        self.poll()
        SendDispatcher(self.desk.agent.row.integration_id).run()
        for one in self.mails:
            live = self.live(one.subject)
            if not (one.disturbed or one.deleted):
                assert len(live) == 1 and live[0].folder in one.folders, (one, live)
                assert one.required <= live[0].flags and not one.forbidden & live[0].flags, (one, live)
                one.folders = {live[0].folder}
        for one in {one.thread: one for one in self.mails}.values():
            is_done, has_label = self.state(one)
            assert is_done == self.done.get(one.thread, is_done), one
            assert has_label == self.labelled.get(one.thread, has_label), one
        filed = [(copy.subject, SEEN in copy.flags) for copy in self.copies if copy.folder == SENT]
        assert sorted(filed) == sorted((subject, True) for subject in self.replies)
        assert len(self.provider.sent) - self.sent_before == len(self.replies)
        stored = Message.objects.filter(inbox_id=self.desk.inbox_id).exclude(subject=MARKED)
        assert stored.count() == len(self.mails)

    def teardown(self):
        if self.mails and not sys.exception():
            self.everything_settles()


@pytest.mark.slow
@pytest.mark.parametrize(
    "lacking",
    ["", "MOVE", "MOVE UIDPLUS CONDSTORE SPECIAL-USE keywords", "gmail"],
    ids=["full", "no_move", "bare", "gmail"],
)
def test_no_mail_is_lost_doubled_or_wrongly_flagged(new_agent, provider, new_person, new_gmail, lacking):
    def new_view():
        if lacking == "gmail":
            return OnGmail(new_gmail())
        return OnDovecot(new_person(*lacking.split()), keeps_labels="keywords" not in lacking)

    run_histories(lambda: History(new_agent, provider, new_view), examples=2)

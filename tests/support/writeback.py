"""An agent in a mailbox with two-way sync, and ways to interrupt its write-back jobs."""

from contextlib import contextmanager, suppress
from datetime import timedelta
from unittest import mock

from django.db.models import F

from inboxes.imap.connection import Connection
from inboxes.models import MailboxJob, Message
from inboxes.sync import polls
from inboxes.writeback import dispatcher
from tests.support.calls import mail, unique
from tests.support.inprocess import work

LABELS = ["billing", "To do", "Größe"]


def age_jobs(**duration):
    """Let time pass for the jobs alone. `pass_time` would also change the dates of sent mail."""
    times = ("due_at", "created_at")
    MailboxJob.objects.update(**{name: F(name) - timedelta(**duration) for name in times})


class Killed(BaseException):
    """Stands for the death of the worker: no `except Exception` records it."""


def kill():
    raise Killed


def hang_up():
    raise ConnectionResetError


@contextmanager
def each_command(hook):
    """Call `hook(command, answered)` before each of Mailward's IMAP commands, and again after it."""

    def watched(method, prefix):
        def call(connection, *arguments, **options):
            command = " ".join([*prefix, *(word for word in arguments if isinstance(word, str))])
            hook(command, False)
            result = method(connection, *arguments, **options)
            hook(command, True)
            return result

        return call

    with (
        mock.patch.object(Connection, "xatom", watched(Connection.xatom, [])),
        mock.patch.object(Connection, "select", watched(Connection.select, ["SELECT"])),
        mock.patch.object(Connection, "append", watched(Connection.append, ["APPEND"])),
    ):
        yield


class Desk:
    """An agent whose Postmark integration names its inbox, and the person who shares that mailbox."""

    def __init__(self, new_agent, person, integration=None, inbox=None, **agent):
        self.person, name = person, unique("box")
        self.agent = new_agent(
            inbox={"name": name, **person.mailbox, "sync": "two_way", "labels": LABELS, **(inbox or {})},
            integration={"inbox": name, **(integration or {})},
            **{"inboxes": [name], "allowlist": ["*"], "hourly_limit": 10_000, **agent},
        )
        self.inbox_id = polls.mailboxes().get(name=name).pk
        self.poll()

    @property
    def inbox(self):
        return self.agent.row.inboxes.get()

    @property
    def jobs(self):
        return MailboxJob.objects.filter(inbox_id=self.inbox_id).order_by("pk")

    def poll(self):
        while (result := polls.poll(polls.mailboxes(), self.inbox_id)).more:
            pass
        assert not result.failed, result.error

    def receive(self, subject, **headers):
        self.person.deliver(mail(subject, **headers))
        self.poll()

    def stored(self, subject):
        return Message.objects.get(inbox_id=self.inbox_id, subject=subject)

    def update(self, subject, **changes):
        return self.agent.call("update_thread", id=str(self.stored(subject).thread_id), **changes)["thread"]

    def thread(self, subject):
        return self.agent.call("read_thread", id=str(self.stored(subject).uid))["thread"]

    def reply(self, subject):
        sent = self.agent.call("reply_email", id=str(self.stored(subject).uid), body_text=unique("text"))
        self.send(sent["message_id"])

    def send(self, reply_id):
        """Let a reply leave. On a busy machine the last poll may be too old, and it waits for another."""
        for _ in range(3):
            work()
            if self.agent.status(reply_id) == "sent":
                return
            self.poll()
        raise AssertionError("the reply has not left")

    def write(self):
        """Run the jobs that are due, as the sweep and a worker would."""
        dispatcher.wake_due()
        dispatcher.run(self.inbox_id)
        while dispatcher.runnable().filter(inbox_id=self.inbox_id).exists():
            dispatcher.run(self.inbox_id)

    def write_all(self):
        """Wait for every job to be due, and check that they all succeed."""
        age_jobs(hours=1)
        self.write()
        assert list(self.jobs.values_list("kind", "last_error")) == []

    def write_until(self, words, *, answered=True, then=kill):
        """Run the jobs, and call `then` at the first command that holds these words."""
        reached = []

        def hook(command, is_answered):
            if words in command and is_answered == answered and not reached:
                reached.append(command)
                then()

        with suppress(Killed), each_command(hook):
            self.write()
        assert reached, f"no command had {words!r}"

    def commands(self):
        """Run the jobs, and return the commands that they sent."""
        sent = []
        with each_command(lambda command, answered: answered or sent.append(command)):
            self.write_all()
        return sent

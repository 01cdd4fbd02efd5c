"""An agent that writes drafts into a mailbox, and the mail program of the person who finishes them."""

import imaplib
from contextlib import contextmanager, suppress
from email import message_from_bytes
from email.policy import SMTP
from itertools import count
from unittest import mock

from django.utils import timezone

from email_tools.models import OutboundMessage
from inboxes.models import Inbox, MailboxJob, Message
from inboxes.sync import polls
from inboxes.writeback import dispatcher
from integrations.models import Integration
from tests.support.calls import ADA, FROM, mail, unique
from tests.support.person import DRAFTS, SENT

# What a mail program keeps of a draft when it saves or sends it: the headers that it drops.
KEEPS_ID, KEEPS_REFERENCES, KEEPS_NOTHING = (), ("Message-ID",), ("Message-ID", "References")
PROGRAMS = [KEEPS_ID, KEEPS_REFERENCES, KEEPS_NOTHING]


class Killed(BaseException):
    """Stands for the death of a worker, so no code catches it."""


class Desk:
    def __init__(self, new_agent, person, **agent):
        self.person = person
        self.agent = new_agent(inbox=person.mailbox | {"sync": "two_way"}, **{"hourly_limit": 1000, **agent})
        self.inbox_id = self.agent.inbox.pk
        Integration.objects.filter(name=self.agent.name).update(inbox=self.inbox_id)
        self.poll()

    def set_inbox(self, **fields):
        Inbox.objects.filter(pk=self.inbox_id).update(**fields)

    def poll(self):
        result = polls.poll(polls.mailboxes(), self.inbox_id)
        assert not result.failed, result.error

    def write_back(self):
        """Run the jobs once, also those that wait for a retry or for the lease of a dead worker."""
        MailboxJob.objects.filter(inbox=self.inbox_id).exclude(due_at=None).update(due_at=timezone.now())
        dispatcher.run(self.inbox_id)

    def write_back_until(self, step):
        """Run the jobs, and die just before or just after one IMAP command. Return whether it died."""
        with suppress(Killed), _killed_at(step):
            self.write_back()
            return False
        return True

    # The agent

    def ask(self, subject="Help"):
        """Receive a question, and return its id."""
        self.person.deliver(mail(subject))
        self.poll()
        return str(Message.objects.get(inbox=self.inbox_id, subject=subject).uid)

    def draft(self, subject="Offer", *, answers=None, append=True, **arguments):
        """Write a draft that starts a thread or answers a mail, and return its id."""
        arguments = {"body_text": "A first try.", "draft": True, **arguments}
        if answers:
            result = self.agent.call("reply_email", id=answers, **arguments)
        else:
            result = self.agent.send(**{"to": ADA, "subject": subject, **arguments})
        assert result["status"] == "draft"
        if append:
            self.write_back()
        return result["message_id"]

    def check(self, draft):
        return self.agent.call("check_email_status", message_id=draft)

    def status(self, draft):
        return self.check(draft)["status"]

    def cancel(self, draft):
        return self.agent.call("cancel_email", message_id=draft)

    def thread(self, draft):
        """Return the status of the draft's thread, and the author and text of each of its mails."""
        read = self.agent.call("read_thread", id=str(row(draft).thread_id))
        return read["thread"]["status"], [(one["by"], one["new_text"]) for one in read["messages"]]

    # The person

    def drafts(self):
        """Return the subjects that a mail program shows in Drafts."""
        return [str(one.mail["Subject"]) for one in self.person.list(DRAFTS) if "\\deleted" not in one.flags]

    def edit(self, subject, program=KEEPS_ID, text="My own words."):
        self._replace(subject, DRAFTS, program, text)

    def send(self, subject, program=KEEPS_ID, text="My own words."):
        self._replace(subject, SENT, program, text)

    def answer(self, asked):
        """Answer a mail without using any draft."""
        question = Message.objects.get(uid=asked)
        headers = {"To": ADA, "In_Reply_To": question.internet_message_id}
        self.person.save(SENT, mail(f"Re: {question.subject}", "Refunded.", FROM, **headers))

    def _replace(self, subject, folder, program, text):
        old = self.person.find(DRAFTS, subject)
        self.person.save(folder, rewritten(old.raw, program, text))
        with self.person.open(DRAFTS) as client:
            client.delete_messages([old.uid])
            client.expunge([old.uid])


def row(draft):
    return OutboundMessage.objects.get(uid=draft)


def rewritten(raw, program, text):
    changed = message_from_bytes(raw, policy=SMTP)
    changed.set_content(text)
    for name in program:
        del changed[name]
    if "Message-ID" not in changed:
        changed["Message-ID"] = f"<{unique()}@program.example>"
    return changed.as_bytes()


@contextmanager
def _killed_at(step):
    steps, run = count(), imaplib.IMAP4._simple_command

    def run_or_die(connection, name, *arguments):
        # Dying at a command that only reads leaves the same state as dying before the next of these.
        if (arguments[0] if name == "UID" else name) not in ("SELECT", "APPEND", "STORE", "EXPUNGE"):
            return run(connection, name, *arguments)
        if next(steps) == step:
            raise Killed
        answer = run(connection, name, *arguments)
        if next(steps) == step:
            raise Killed
        return answer

    with mock.patch.object(imaplib.IMAP4, "_simple_command", run_or_die):
        yield

"""Looks at threads, and sends replies under the rules of `answer_once`, without going through a tool."""

from email_tools.models import OutboundMessage
from email_tools.outbox import accept, compose
from email_tools.threads import thread_access, thread_coverage
from email_tools.tools.thread_summaries import summaries
from inboxes.models import Message
from integrations.auth.credentials import authenticate
from tests.support.calls import ADA, mail, send_arguments

KNOWN = "<known@example.org>"
AUTOMATED = {"Auto_Submitted": "auto-replied"}


def receive(agent, subject, sender=ADA, body="Hello", **headers):
    """Store a mail, by default in the one thread that `KNOWN` leads to, and return it."""
    agent.receive(mail(subject, body, sender, **{"In_Reply_To": KNOWN, **headers}))
    return Message.objects.filter(subject=subject).latest("pk")


def reply(agent, target, *, draft=None, once=True, **arguments):
    """Answer a received mail, or follow up a sent one, and return the stored reply."""
    caller = authenticate(agent.key)
    arguments = send_arguments(**{"to": ADA, "cc": [], "bcc": [], **arguments})
    if isinstance(target, Message):
        arguments["in_reply_to_inbound_id"] = str(target.uid)
    request = compose.build_request(caller, arguments)
    if isinstance(target, OutboundMessage):
        thread_coverage.set_followed_mail(request.message, caller, target)
    request.message.answer_once, request.message.draft = once or None, draft
    return accept.accept(request).message


def send(agent, **arguments):
    return OutboundMessage.objects.get(uid=agent.send(**{"to": ADA, **arguments})["message_id"])


def summary(agent, target):
    """The thread object for a mail or an id, as this caller sees it."""
    caller = authenticate(agent.key)
    found = thread_access.resolve(caller, str(getattr(target, "uid", target)))
    return summaries(caller, [found.thread])[0]


def status(agent, target):
    return summary(agent, target)["status"]


def start(agent, subject, sender=ADA, **options):
    """Receive a mail that begins a thread. `follow` adds to it."""
    return receive(agent, subject, sender, In_Reply_To=None, **options)


def follow(agent, first, subject, sender=ADA, **options):
    return receive(agent, subject, sender, In_Reply_To=first.internet_message_id, **options)


def listed_subjects(agent, **arguments):
    """Return the subjects on all pages of list_threads."""
    found, cursor = [], None
    while True:
        page = agent.call("list_threads", cursor=cursor, **arguments)
        found += [thread["subject"] for thread in page["threads"]]
        if not (cursor := page["next_cursor"]):
            return found
        assert page["threads"]

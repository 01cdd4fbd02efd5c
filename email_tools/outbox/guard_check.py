"""Puts a send request before the guard, and decides whether its mail passes, waits or is refused."""

from typing import TYPE_CHECKING

from email_tools.models import OutboundMessage
from email_tools.outbox import wording
from email_tools.outbox.attachments import Given
from email_tools.outbox.stored_files import FileId
from email_tools.policy.guard import audiences, judge, leaving
from email_tools.policy.guard.content import Content, File
from email_tools.policy.guard.people import people_on
from email_tools.policy.guard.verdict import Verdict
from inboxes.mime import headers as mime_headers
from inboxes.models import Message
from integrations.models import Guard

if TYPE_CHECKING:
    from email_tools.outbox.compose import SendRequest


def judge_request(request: "SendRequest") -> Verdict | None:
    """Judge the mail and put the verdict on it. Return the verdict if the mail breaks a rule."""
    message = request.message
    if not message.agent.is_guarded:
        return None
    # This also records the mail that the call answers, forwards or takes a file from.
    verdict = judge.judge(audiences.record(request.caller), message, _parts(request))
    if request.confirmed_verdict:
        verdict = request.confirmed_verdict.combined_with(verdict)
    message.guard = verdict.to_json()
    return None if verdict.passes else verdict


def allows_drafts_folder(request: "SendRequest", broken: Verdict) -> bool:
    """Return whether a draft that breaks a rule may still go to the mailbox's Drafts folder.

    A person who sends it from there sees its text and knows its recipients from the mail that it answers.
    But their mail program would load its pictures, and would not warn them of an added recipient.
    """
    answered = request.original or request.follows
    if broken.urls or broken.credentials or answered is None:
        return False
    return set(leaving.addresses_of(request.message)) <= people_on(answered)


def refuse_unless_held(request: "SendRequest", broken: Verdict) -> None:
    """Raise `guard_blocked`, unless this mail may wait for a person. A draft was meant for one anyway."""
    message = request.message
    if message.confined or (message.agent.guard == Guard.REFUSE and not message.draft):
        raise judge.refusal(broken, message)


def _parts(request: "SendRequest") -> judge.Parts:
    message = request.message
    attachment_urls = [given.path for given in request.files if given.path]
    headers = dict(message.headers)
    for number, given in enumerate(request.files):
        # No mail program makes a link of these, but they could hold a credential.
        headers[f"file {number}"] = f"{given.content_type} {given.content_id} {given.path}"
    whole = Content(message.subject, message.text, message.html, headers, [*map(_file, request.files)])

    # In an agent's mail that has come back, the parser may find files that were only text when it left.
    has_come_back = any(isinstance(mail, Message) and mail.copy_of for mail in request.caller.shown.mails)
    if request.own_words is None:
        subject, text, html = message.subject, message.text, message.html
        added = request.added_files
    else:
        subject, html = "", request.own_words.html
        text = "\n".join([request.own_words.text, *_words_made_by_copying(request)])
        added = request.added_files if has_come_back else []
    pairs = zip(request.arguments.get("attachments", []), request.files, strict=False)
    files = [file for argument, file in pairs if has_come_back or not _is_plain_copy(argument)]
    written = Content(subject, text, html, message.headers, [*map(_file, [*files, *added])])
    return judge.Parts(whole, written, attachment_urls)


def _words_made_by_copying(request: "SendRequest") -> list[str]:
    """If the server has copied from an agent's mail, return the words that were not in it when it was judged.

    The model chose that text, and can plan for what copying does to it. A long subject that ends in
    `secret.spy.comxxxx` holds no link until "Re: " pushes the last four letters out.
    """
    copied = request.copied
    if isinstance(copied, OutboundMessage):
        judged: OutboundMessage | None = copied
    elif copied and copied.copy_of:
        judged = OutboundMessage.objects.filter(uid=copied.copy_of).defer("text", "html").first()
    else:
        return []
    old: set[str] = set()
    if judged:
        # A quote also names the sender, with or without the quotation marks of the header.
        names = [judged.from_address, judged.from_address.replace('"', "")]
        old.update(" ".join([*names, judged.subject, wording.text_of(judged)]).split())
    words = f"{request.message.subject} {request.message.text}".split()
    return [word for word in dict.fromkeys(words) if word not in old]


def _is_plain_copy(argument: Given | FileId) -> bool:
    """Under a new name or type, a received text file could become a web page."""
    return isinstance(argument, FileId) and not (argument.filename or argument.content_type)


def _file(given: Given) -> File:
    # Mail programs decode RFC 2047 in a file name, so `=?utf-8?q?a.html?=` is a web page to them.
    name = mime_headers.text(given.filename) if "=?" in given.filename else given.filename
    return File(name, given.content_type, given.content)

"""Turns the arguments of a sending tool into an unsaved mail, and checks it against every rule."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from email_tools.drafts import placement
from email_tools.models import OutboundMessage, Status
from email_tools.outbox import attachments, delays, duplicates, guard_check, headers, stored_files
from email_tools.outbox.render import build_email
from email_tools.policy import answer_once, loops, rate_limits, recipients
from email_tools.policy.guard.verdict import Verdict
from email_tools.threads import thread_coverage
from inboxes import access, threads
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib.db import release
from integrations.lib.errors import invalid, too_large
from integrations.models import Approval
from integrations.providers import PROVIDERS, OverLimit

ALIASES = ("owner", "subscriber")


@dataclass(frozen=True)
class Bodies:
    text: str
    html: str


@dataclass
class SendRequest:
    """One call of a sending tool, with the unsaved mail that it would store."""

    caller: Caller
    arguments: dict[str, Any]
    message: OutboundMessage
    # The received mail that this one answers, or the mail of ours that it follows up.
    original: Message | None = None
    follows: OutboundMessage | None = None
    # The received copy of `follows`, if the caller named that.
    followed_copy: Message | None = None
    # Whether it answers an invitation, which is allowed although invitations are automated mail.
    is_rsvp: bool = False
    # Files that the tool adds to those in the arguments, such as the files of a forwarded mail.
    added_files: list[attachments.Given] = field(default_factory=list)
    # All of the mail's files, those in the arguments first. `check` fills this in.
    files: list[attachments.Given] = field(default_factory=list)
    # Values that replace the tool's own arguments in a confirmed call, so that it keeps its meaning.
    pinned: dict[str, Any] = field(default_factory=dict)
    # What the model wrote, if the tool has copied the subject, the added files and the rest from other mail.
    own_words: Bodies | None = None
    # The mail from which it has copied them.
    copied: Message | OutboundMessage | None = None
    # What the guard found when this call was confirmed.
    confirmed_verdict: Verdict | None = None

    def earlier(self) -> OutboundMessage | None:
        """Return the mail of an earlier call that this one repeats, if there is one."""
        return duplicates.earlier(self.caller, self.message, self.arguments.get("idempotency_key", ""))


def build_request(caller: Caller, arguments: dict[str, Any], fingerprint: str = "") -> SendRequest:
    """Build the unsaved mail from validated arguments, without checking any rule.

    The arguments are those of `send_email`. Pass the call's `fingerprint` if they are not what the caller
    wrote: in another tool, or in a confirmed call, whose arguments have since been rewritten.
    """
    arguments = _resolve_aliases(caller, arguments)
    to = arguments["to"]
    # As one string, so that a call with a single address keeps the fingerprint that is stored for it.
    arguments["to"] = ", ".join(to)
    fingerprint = fingerprint or duplicates.fingerprint(arguments)
    integration = caller.agent.integration
    assert integration is not None  # The permission check refuses an agent that has none.
    message = OutboundMessage(
        agent=caller.agent,
        integration=integration,
        context=caller.context,
        subscriber=caller.subscriber,
        confined=caller.confined,
        owner_only=bool(caller.run and caller.run.owner_only),
        run=caller.run,
        token_id=caller.token.pk if caller.token else None,
        draft=arguments.get("draft") or caller.agent.approval == Approval.DRAFT or None,
        fingerprint=fingerprint,
        dedupe_key=duplicates.dedupe_key(caller, arguments.get("idempotency_key", ""), fingerprint),
        from_address=caller.agent.sends_from,
        cc=arguments["cc"],
        bcc=arguments["bcc"],
        reply_to=arguments.get("reply_to", ""),
        subject=arguments["subject"],
        headers=arguments.get("headers", {}),
        text=arguments["body_text"],
        html=arguments.get("body_html", ""),
    )
    message.to_addresses = to
    return SendRequest(caller, arguments, message)


def _resolve_aliases(caller: Caller, arguments: dict[str, Any]) -> dict[str, Any]:
    """Replace "owner" and "subscriber" by their addresses, and drop repeated addresses in each list."""
    known = {"owner": caller.agent.owner_email, "subscriber": caller.subscriber}

    def resolve(name: str, address: str) -> str:
        if resolved := known.get(address, address):
            return resolved
        raise invalid({name: ['This call has no subscriber. Give an address, or "owner".']})

    if isinstance(arguments["to"], str):
        arguments = {**arguments, "to": [arguments["to"]]}
    single = {"reply_to": resolve("reply_to", arguments["reply_to"])} if "reply_to" in arguments else {}
    lists = {
        name: list(dict.fromkeys(resolve(name, address) for address in arguments.get(name, [])))
        for name in ("to", "cc", "bcc")
    }
    return {**arguments, **single, **lists}


def check(request: SendRequest, *, confirming: bool = False) -> None:
    """Raise Refusal if the mail breaks a rule. Otherwise fill in its send time, thread, files and status.

    `confirming` is set by `confirm_action` for an agent that must confirm its mail. Nobody has agreed to that
    mail yet.
    """
    message, arguments = request.message, request.arguments
    headers.refuse_reserved(message.headers, guarded=message.agent.is_guarded)
    _check_confinement(message)
    message.scheduled_at = delays.send_time(arguments.get("scheduled_at"), arguments.get("send_in"))
    _join_thread(request)
    answer_once.check(request.caller, message)
    message.outside = recipients.needing_approval(message)
    # A refusal's hint suggests the owner and the subscriber, so look up their suppressions too.
    named = [*message.recipients, message.agent.owner_email, message.subscriber]
    recipients.check(message, recipients.suppressed(named))

    given_files = stored_files.resolve(request.caller, arguments.get("attachments", []))
    request.files = [*given_files, *request.added_files]
    attachments.check(request.caller, message, request.files)
    _check_provider_limits(request)

    broken = guard_check.judge_request(request)
    message.status = _first_status(request, broken)

    # A URL carries data out just as a mail does, so it waits for the same consent. Hosts that an admin has
    # listed are trusted, and where there is a list, attachments.check has refused every other host.
    # For a draft that waits in the admin, or mail that the guard holds, not even a request to those leaves.
    awaits_consent = confirming or message.status == Status.PENDING_APPROVAL
    may_fetch = not awaits_consent or (bool(message.agent.attachment_hosts) and not (message.draft or broken))
    if may_fetch and any(given.path for given in request.files):
        _fetch_files(request)
        if broken := guard_check.judge_request(request):  # A fetched file can break a rule too.
            message.status = _first_status(request, broken)
    if message.status == Status.DRAFT:
        message.scheduled_at = None
    message.file_bytes = sum(len(given.content) for given in request.files)


def _first_status(request: SendRequest, broken: Verdict | None) -> Status:
    """Return the status with which the mail is stored. `broken` is the guard's verdict, if it failed."""
    message = request.message
    if _goes_to_drafts_folder(request, broken):
        return Status.DRAFT
    if broken:
        guard_check.refuse_unless_held(request, broken)
    if broken or message.draft or message.outside or message.agent.approval == Approval.HUMAN:
        return Status.PENDING_APPROVAL
    return Status.SCHEDULED if message.scheduled_at else Status.QUEUED


def _goes_to_drafts_folder(request: SendRequest, broken: Verdict | None) -> bool:
    """Return whether the mail is a draft that a person finishes in their own mail program.

    Such a draft must be whole, so its attachment URLs are fetched first. If that needs a person's consent,
    the draft waits in the admin instead.
    """
    message = request.message
    if not message.draft or not placement.takes_drafts(message.integration):
        return False
    if broken and not guard_check.allows_drafts_folder(request, broken):
        return False
    needs_consent = broken or message.outside or message.agent.approval in (Approval.HUMAN, Approval.DRAFT)
    return not (needs_consent and any(given.path for given in request.files))


def check_limits(message: OutboundMessage) -> None:
    """Refuse the mail if its run, thread, agent or integration has sent too much already.

    The answer is final only while `rate_limits.lock_counters` is held.
    """
    rate_limits.check_run_budget(message)
    loops.check_reply_rate(message)
    rate_limits.check_hourly_limits(message)


def _fetch_files(request: SendRequest) -> None:
    check_limits(request.message)  # A call that would be refused anyway fetches nothing.
    rate_limits.count_fetch(request.message, attachments.log_data(request.files))
    release()  # Don't hold a pooled database connection during a slow download.
    request.files = attachments.fetch(request.message, request.files, seconds=attachments.FETCH_SECONDS)
    _check_provider_limits(request)


def _check_confinement(message: OutboundMessage) -> None:
    """A confined caller handles untrusted input, so it may not set headers or redirect replies."""
    if message.confined and message.headers:
        raise invalid({"headers": ["This token cannot set headers. Leave them out."]})
    if message.confined and message.reply_to not in ("", message.agent.owner_email, message.subscriber):
        raise invalid({"reply_to": ["With this token it must be the owner or the subscriber."]})


def _join_thread(request: SendRequest) -> None:
    """If the mail is a reply, put it into the thread of the mail that it answers."""
    message, caller = request.message, request.caller
    if "in_reply_to_inbound_id" in request.arguments:
        request.original = access.message(caller, request.arguments["in_reply_to_inbound_id"])

    if original := request.original:
        if original.automated and not request.is_rsvp:
            loops.check_reply_to_automated(message)
        thread_coverage.set_answered_mail(message, caller, original)
        if original.internet_message_id:
            message.references = [*original.references, original.internet_message_id]
    elif ours := request.follows:
        thread_coverage.set_followed_mail(message, caller, ours, request.followed_copy)
        message.references = [*ours.references, ours.internet_message_id]
    else:
        _join_thread_by_headers(caller, message)


def _join_thread_by_headers(caller: Caller, message: OutboundMessage) -> None:
    """A caller can also reply by setting In-Reply-To or References. The loop rules apply to that too."""
    ids = headers.answered_ids(message.headers)
    if not ids:
        return
    inbox_ids = list(access.inboxes(caller).values_list("pk", flat=True))
    if thread := threads.find(message.agent_id, inbox_ids, ids):
        message.inbox_id, message.thread_id, message.is_reply = thread.inbox_id, thread.uid, True
        answered = access.messages(caller).filter(thread_id=thread.uid, internet_message_id=f"<{ids[0]}>")
        if answered.filter(automated=True).exists():
            loops.check_reply_to_automated(message)
        in_thread = [mail for mail in answered if mail.inbox_id == thread.inbox_id]
        if named := max(in_thread, key=attrgetter("pk"), default=None):
            caller.show([named])
            thread_coverage.set_answered_mail(message, caller, named)


def _check_provider_limits(request: SendRequest) -> None:
    email = build_email(request.message, [given.file for given in request.files])
    try:
        PROVIDERS[request.message.integration.provider].check_limits(email)
    except OverLimit as error:
        if error.limit is not None:
            raise too_large(str(error), error.limit) from None
        raise invalid({error.field: [str(error)]}) from None

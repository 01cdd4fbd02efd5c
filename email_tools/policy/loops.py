"""Stops mail loops, in which an agent and another program keep answering each other."""

from email_tools.models import NOT_SENT_STATUSES, OutboundMessage
from email_tools.policy.rate_limits import next_free_slot
from email_tools.threads import thread_contents
from inboxes.threads import ThreadRef
from integrations.lib.errors import Refusal

REPLIES_AN_HOUR = 5


def check_reply_to_automated(message: OutboundMessage) -> None:
    """Refuse this reply to an automated mail, unless the agent is allowed to answer such mail."""
    if not message.agent.replies_to_automated:
        raise Refusal(
            "loop_suspected",
            "That mail is automated (a bounce, an auto-reply or list mail), and a reply could start a loop.",
            hint="Do not answer it. Tell the owner in a new mail if it needs attention.",
        )


def check_reply_rate(message: OutboundMessage) -> None:
    """Refuse a reply if its thread has had too many agent replies in the last hour.

    This catches programs that do not mark their mail as automated. Cancelled and failed replies reached
    nobody, so they do not count.
    """
    if not message.is_reply:
        return
    in_thread = thread_contents.written_in(ThreadRef(message.inbox_id, message.thread_id), message.agent_id)
    replies = in_thread.filter(is_reply=True).exclude(status__in=NOT_SENT_STATUSES)
    if next_free_slot(replies, "created_at", REPLIES_AN_HOUR):
        raise Refusal(
            "loop_suspected",
            f"This thread has had {REPLIES_AN_HOUR} agent replies within the hour.",
            hint="The other side may be a program. Stop answering, and tell the owner if it matters.",
        )

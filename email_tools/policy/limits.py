"""The old names for `compose.check_limits` and the loop limit, until their last two users have moved."""

from email_tools.models import OutboundMessage

REPLIES_AN_HOUR = 5


def check_accepting(message: OutboundMessage) -> None:
    from email_tools.outbox.compose import check_limits

    check_limits(message)

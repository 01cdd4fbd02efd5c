"""Reads calendar invitations (iCalendar, RFC 5545 and RFC 5546), and describes them as text.

`from_mail` returns the `Invitation` in a raw mail, and `describe` writes the lines that are shown below the
mail's own text.
"""

from inboxes.mime.invitations.reading import from_mail, from_parts
from inboxes.mime.invitations.summary import describe
from inboxes.mime.invitations.types import Event, EventTime, Invitation, Person

__all__ = ["Event", "EventTime", "Invitation", "Person", "describe", "from_mail", "from_parts"]

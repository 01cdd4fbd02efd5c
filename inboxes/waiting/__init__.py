"""Lets an API call wait for mail (long polling) without holding a thread or a database connection.

A view or a tool calls `wait_for`. If there is nothing to return yet, that raises `Suspended`, and the web
server sets the request aside. One `Watcher` in each web process looks for new mail. When it finds some for a
request, or the time is up, the server runs that request through Django again, so the credential and the
grants are checked afresh. **A view must therefore change nothing before it calls `wait_for`.**
"""

from inboxes.waiting.calls import MAX_SECONDS, forbidden, require_connected, wait_for
from inboxes.waiting.new_mail import NewMail
from inboxes.waiting.waiters import Condition

__all__ = ["MAX_SECONDS", "Condition", "NewMail", "forbidden", "require_connected", "wait_for"]

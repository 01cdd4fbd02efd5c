"""Submits mail to a mailbox's own SMTP service, without using the database.

`connection` connects and logs in, `submission` sends one mail, and `replies` says what an answer means.
"""

from inboxes.smtp.connection import Connection, Login, SmtpError, log_in
from inboxes.smtp.submission import Envelope, NotSent, submit

__all__ = ["Connection", "Envelope", "Login", "NotSent", "SmtpError", "log_in", "submit"]

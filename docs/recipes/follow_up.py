"""Sends a mail, and schedules a reminder that Mailward drops if they answer first."""

import argparse
import os
import sys

from mailward_client import Mailward
from settings import MAILWARD_URL

REMINDER = "Have you had a chance to look at this?"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("to")
    parser.add_argument("subject")
    parser.add_argument("text")
    parser.add_argument("--after", default="3d", help="when the reminder is due, such as 12h or 3d")
    options = parser.parse_args()
    mailward = Mailward(MAILWARD_URL, os.environ["SALES_KEY"])

    sent = mailward.tools.send_email(to=options.to, subject=options.subject, body_text=options.text)
    if "error" in sent:
        sys.exit(sent["error"])

    # A reply to our own mail is a follow-up: it goes to the same people, in the same thread.
    reminder = mailward.tools.reply_email(
        id=sent["message_id"], body_text=REMINDER, quote=True, send_in=options.after
    )
    if "error" in reminder:
        sys.exit(f"The mail was accepted, but it has no reminder. {reminder['error']}")
    print(reminder["message_id"])


if __name__ == "__main__":
    main()

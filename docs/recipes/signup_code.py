"""Waits for the mail with a site's sign-up code, and prints the code."""

import argparse
import math
import os
import re
import sys
from datetime import UTC, datetime, timedelta
from time import monotonic

from mailward_client import Mailward, Result
from settings import MAILWARD_URL

CODE = re.compile(r"\b[0-9]{6}\b")


def checked(result: Result) -> Result:
    if "error" in result:
        sys.exit(result["error"])
    return result


def wait_for_code(mailward: Mailward, sender: str, since: datetime, seconds: int) -> str | None:
    """Return the code in an unread mail that arrived after `since`, or None if none comes in time."""
    deadline = monotonic() + seconds
    # With a fixed `since` and nothing marked as read, the client can retry a wait without missing a mail.
    wanted = {"from": sender, "since": since.isoformat(), "mark_read": False}
    while (left := deadline - monotonic()) > 0:
        # One call waits for at most 55 seconds.
        found = checked(mailward.tools.wait_for_email(wanted, timeout_seconds=min(math.ceil(left), 55)))
        for listed in found["messages"]:
            # Marking it keeps the next wait from returning this mail again.
            mail = checked(mailward.tools.read_email(id=listed["id"], mark_read=True))["message"]
            if code := CODE.search(f"{mail['subject']}\n{mail['text']}"):
                return code[0]
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sender", help="the site's address, or @domain")
    parser.add_argument("--seconds", type=int, default=120, help="how long to wait")
    options = parser.parse_args()

    # The mail can be faster than this program. In your own, note the time just before you sign up.
    since = datetime.now(UTC) - timedelta(minutes=1)
    mailward = Mailward(MAILWARD_URL, os.environ["SIGNUP_KEY"])
    code = wait_for_code(mailward, options.sender, since, options.seconds)
    if code is None:
        sys.exit(f"No code came within {options.seconds} seconds.")
    print(code)


if __name__ == "__main__":
    main()

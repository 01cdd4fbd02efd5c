"""Gives each customer of a product an agent with an address of its own, bills them, and deletes them."""

import argparse
import os
import re
import sys

from mailward_client import Mailward, Management, ManagementRefused
from settings import MAILWARD_URL

DOMAIN = "customers.acme.example"
CENTS_PER_SENT, CENTS_PER_RECEIVED = 2, 1


def exists(manage: Management, agent: str) -> bool:
    try:
        manage.get("agents", agent)
    except ManagementRefused as refused:
        if refused.code != "not_found":
            raise
        return False
    return True


def sign_up(manage: Management, name: str, email: str) -> None:
    record, address = f"customer-{name}", f"{name}@{DOMAIN}"
    # `put` updates a record that exists, and so would hand one customer's agent to another.
    if exists(manage, record):
        sys.exit(f"The name {name} is taken.")
    manage.put("inboxes", record, kind="routed", via="customers", address=address)
    manage.put(
        "agents",
        record,
        owner_email=email,
        integration="customers",
        from_address=address,
        inboxes=[record],
        guard="hold",
    )
    # Store this key with your customer. Mailward never shows it again.
    print(manage.create_key(record, "app")["key"])


def answer(key: str) -> None:
    """Stands in for the customer's agent, which uses its own key and sees only its own mail."""
    agent = Mailward(MAILWARD_URL, key)
    unread = agent.tools.check_email(mark_read=True)
    if "error" in unread:
        sys.exit(unread["error"])
    for mail in unread["messages"]:
        reply = agent.tools.reply_email(id=mail["id"], body_text="Thank you. It is on my list.")
        print(reply.get("error") or f"{reply['status']}: {reply['subject']}")


def bill(manage: Management, since: str, before: str | None) -> None:
    for usage in manage.list("usage", since=since, before=before):
        if usage["agent"].startswith("customer-"):
            cents = usage["sent"] * CENTS_PER_SENT + usage["received"] * CENTS_PER_RECEIVED
            print(f"{usage['agent']}: {usage['sent']} sent, {usage['received']} received, {cents} cents")


def delete(manage: Management, name: str) -> None:
    for collection in ("agents", "inboxes"):
        try:
            manage.delete(collection, f"customer-{name}")
        except ManagementRefused as refused:
            if refused.code != "not_found":  # An earlier attempt may have got halfway.
                raise


def customer_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]{1,40}", text):
        raise argparse.ArgumentTypeError("use lower-case letters and digits")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    signing_up = commands.add_parser("sign-up")
    signing_up.add_argument("name", type=customer_name)
    signing_up.add_argument("email")
    commands.add_parser("answer")
    billing = commands.add_parser("bill")
    billing.add_argument("--since", default="30d")
    billing.add_argument("--before")
    commands.add_parser("delete").add_argument("name", type=customer_name)
    options = parser.parse_args()

    if options.command == "answer":
        answer(os.environ["CUSTOMER_KEY"])
        return
    manage = Management(MAILWARD_URL, os.environ["MANAGEMENT_KEY"])
    try:
        if options.command == "sign-up":
            sign_up(manage, options.name, options.email)
        elif options.command == "bill":
            bill(manage, options.since, options.before)
        else:
            delete(manage, options.name)
    except ManagementRefused as refused:
        sys.exit(str(refused))


if __name__ == "__main__":
    main()

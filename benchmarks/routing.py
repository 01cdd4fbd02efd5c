"""Measures what routing a mail costs with few customers and with many.

Each customer has a routed inbox, an agent that reads it and a listener. Two installations run side by side
and get their mails in turn, so that whatever else the machine does slows both alike.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median
from typing import Any

import requests

from benchmarks.speed.results import Result, growth_against_baseline
from benchmarks.table import print_table
from tests.support.calls import OWNER, generate_secret, mail, unique
from tests.support.http import Server
from tests.support.product import installation

FEW, WARM_UP = 10, 20
_COUNT_ROUTED = (
    "from inboxes.models import Message; print(Message.objects.filter(inbox__kind='routed').count())"
)


def _start(product: Any, customers: int, listener_url: str) -> str:
    """Create the customers, start Mailward, and return the URL that mail is posted to."""
    token = unique("inbound")
    product.env |= {"INBOUND_TOKEN": token, "HOOK_SECRET": generate_secret()}
    names = [f"customer{number}" for number in range(customers)]
    routed = [{"name": name, "via": "all", "address": f"{name}@example.com"} for name in names]
    hook = {"url": listener_url, "secret_env": "HOOK_SECRET"}
    product.apply(
        inboxes=[{"name": "all", "kind": "raw", "token_env": "INBOUND_TOKEN"}, *routed],
        agents=[{"name": name, "owner_email": OWNER, "inboxes": [name]} for name in names],
        listeners=[{"name": name, "inbox": name, "agent": name, **hook} for name in names],
    )
    product.up()
    return f"{product.url}/hooks/inbound/{token}"


def _post_milliseconds(session: requests.Session, url: str, customer: int) -> float:
    raw = mail(To=f"customer{customer}+tag@example.com")
    start = time.perf_counter()
    session.post(url, raw, headers={"Content-Type": "message/rfc822"}).raise_for_status()
    return (time.perf_counter() - start) * 1000


def routing(stack: str, customers: int, mails: int) -> Iterator[Result]:
    sizes, chance = (FEW, customers), random.Random(0)
    times: list[list[float]] = [[], []]
    with ExitStack() as running, requests.Session() as session:
        endpoint = running.enter_context(Server())
        folders = [running.enter_context(tempfile.TemporaryDirectory()) for _ in sizes]
        products = [running.enter_context(installation(folder, stack, durable=True)) for folder in folders]
        urls = [_start(product, size, endpoint.url) for product, size in zip(products, sizes, strict=True)]
        for _ in range(WARM_UP + mails):
            for url, size, measured in zip(urls, sizes, times, strict=True):
                measured.append(_post_milliseconds(session, url, chance.randrange(size)))
        for product in products:
            stored = int(product.run("shell", "-v0", "-c", _COUNT_ROUTED, check=True).stdout)
            assert stored == WARM_UP + mails, f"Only {stored} mails reached a routed inbox."
    few, many = (median(measured[WARM_UP:]) for measured in times)
    work = f"Posting and routing a mail, with {customers:,} customers"
    yield growth_against_baseline(work, many, few, "ms", f"with {FEW}", 1.25)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=["production", "embedded"], default="production")
    parser.add_argument("--customers", type=int, default=10_000)
    parser.add_argument("--mails", type=int, default=300)
    options = parser.parse_args()
    rows = (result.cells for result in routing(options.stack, options.customers, options.mails))
    print_table(["Work", "Mailward", "Compared with", "Target", "Holds"], rows)

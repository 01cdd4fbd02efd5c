"""Measures how long it takes to send bursts of mail through a Resend account with a rate limit.

python -m benchmarks.burst [--command PATH_TO_MAILWARD]
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.table import print_table
from tests.support.product import Product
from tests.support.throttling import ThrottlingResend

PROVIDER_SECONDS = 0.1


def _burst(agent: Any, provider: Any, mails: int, timeout: float) -> list[object]:
    """Send one burst, and time it from the first call until the provider has the last mail."""
    sent_before, throttled_before = len(provider.sent), len(provider.throttled)
    start = time.time()
    for _ in range(mails):
        agent.send()
    while len(provider.sent) < sent_before + mails and time.time() < start + timeout:
        time.sleep(0.05)
    sent = len(provider.sent) - sent_before
    took = f"{provider.sent[-1].at - start:.1f} s" if sent == mails else f"over {timeout:g} s"
    return [f"{sent} of {mails}", took, len(provider.throttled) - throttled_before]


def _rows(options: argparse.Namespace) -> Iterator[list[object]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ThrottlingResend(options.rate, PROVIDER_SECONDS) as provider,
        Product(folder, options.command) as product,
    ):
        product.up()
        agent = product.agent(provider, {"provider": "resend"}, hourly_limit=options.mails * options.bursts)
        for number in range(1, options.bursts + 1):
            yield [number, *_burst(agent, provider, options.mails, options.patience)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", help="another installation's `mailward`, to compare with")
    parser.add_argument("--mails", type=int, default=20)
    parser.add_argument("--rate", type=int, default=2, help="requests a second that the provider allows")
    parser.add_argument("--bursts", type=int, default=1, help="one after the other, on the same account")
    parser.add_argument("--patience", type=float, default=150, help="seconds to wait for a burst")
    print_table(["Burst", "Mails that left", "All had left after", "429 answers"], _rows(parser.parse_args()))


if __name__ == "__main__":
    main()

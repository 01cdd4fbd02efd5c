"""Measures Mailward beside its peers, and prints a table. Run it as `make benchmark`."""

import argparse
from collections.abc import Callable, Iterator

from benchmarks.speed import (
    admin,
    embedded,
    mailboxes,
    over_mcp,
    polling,
    reading,
    replying,
    searching,
    sending,
    threads,
)
from benchmarks.speed.results import Result
from benchmarks.table import print_table

BENCHMARKS: dict[str, Callable[[], Iterator[Result]]] = {
    "poll": polling.rate,
    "drain": sending.drain,
    "accept": sending.accept,
    "mcp": lambda: over_mcp.compare(options.mcp_mails),
    "reply": lambda: replying.latency(
        options.reply_mailboxes, options.reply_workers, options.reply_mails, options.reply_rate
    ),
    "read": reading.growth,
    "search": searching.growth,
    "threads": threads.growth,
    "admin": admin.pages,
    "memory": polling.memory,
    "mailboxes": mailboxes.all_due,
    "embedded": embedded.default_install,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", choices=list(BENCHMARKS), default=list(BENCHMARKS))
parser.add_argument("--mcp-mails", type=int, default=10_000)
parser.add_argument("--reply-mailboxes", type=int, default=100)
parser.add_argument("--reply-workers", type=int, default=10)
parser.add_argument("--reply-mails", type=int, default=120)
parser.add_argument("--reply-rate", type=float, default=1, help="mails a second, on average")
options: argparse.Namespace = parser.parse_args()
results = (result for name in options.only for result in BENCHMARKS[name]())
print_table(["Work", "Mailward", "Compared with", "Target", "Holds"], (result.cells for result in results))

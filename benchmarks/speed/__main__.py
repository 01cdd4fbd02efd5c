"""Measures Mailward beside its peers, and prints a table. Run it as `make benchmark`."""

import argparse

from benchmarks.speed import admin, embedded, mailboxes, polling, reading, searching, sending, threads
from benchmarks.table import print_table

BENCHMARKS = {
    "poll": polling.rate,
    "drain": sending.drain,
    "accept": sending.accept,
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
results = (result for name in parser.parse_args().only for result in BENCHMARKS[name]())
print_table(["Work", "Mailward", "Compared with", "Target", "Holds"], (result.cells for result in results))

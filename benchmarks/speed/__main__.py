"""Measures Mailward beside its peers, and prints a table. Run it as `make benchmark`."""

import argparse

from benchmarks.speed import embedded, mailboxes, polling, reading, sending
from benchmarks.table import print_table

WORK = {
    "poll": polling.rate,
    "drain": sending.drain,
    "accept": sending.accept,
    "read": reading.growth,
    "memory": polling.memory,
    "mailboxes": mailboxes.all_due,
    "embedded": embedded.first_day,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", choices=list(WORK), default=list(WORK))
lines = (line for name in parser.parse_args().only for line in WORK[name]())
print_table(["Work", "Mailward", "Compared with", "Target", "Holds"], (line.cells for line in lines))

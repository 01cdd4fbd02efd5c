"""Breaks things while Mailward works, and counts the harm. It exits with 1 if a goal is missed.

The parts are:
  providers  sends and receives through each provider and two mailboxes, under faults
  desk       customers, a colleague and ten agent workers share one mailbox, under faults
  soak       the same desk without faults, to see that memory, connections and open files stay flat
"""

import argparse
import logging
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.faults import providers
from benchmarks.faults.desk import soak, under_faults
from benchmarks.faults.report import Report
from tests.support import migrated

PARTS = ["providers", "desk", "soak"]


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run just these parts")
    parser.add_argument("--together", action="store_true", help="run the parts at the same time")
    parser.add_argument("--seed", type=int, default=1, help="for the faults, and for what people do")
    parser.add_argument("--mails", type=int, default=10_000, help="providers: in each direction")
    parser.add_argument("--kills", type=int, default=20, help="providers: kills of a worker")
    parser.add_argument("--desk-mails", type=int, default=600, help="desk: mails from customers")
    parser.add_argument("--desk-kills", type=int, default=200, help="desk: kills of both kinds of worker")
    parser.add_argument("--minutes", type=float, default=10, help="soak: how long the customers write")
    options = parser.parse_args()
    if options.desk_mails < max(2 * options.desk_kills, 10):
        parser.error("--desk-mails must be at least 10, and at least twice --desk-kills")
    if options.minutes < 1:
        parser.error("--minutes must be at least 1")
    return options


def main() -> None:
    options = _parse_options()
    parts: dict[str, Callable[[], Report]] = {
        "providers": lambda: providers.run(options.mails, options.kills, options.seed),
        "desk": lambda: under_faults.run(options.desk_mails, options.desk_kills, options.seed),
        "soak": lambda: soak.run(options.minutes, options.seed),
    }
    logging.getLogger("mail.log").disabled = True  # aiosmtpd prints a traceback for each killed client.
    migrated.shared_folder()  # Before any thread starts, so that the parts migrate only one database.
    passed = True
    with ThreadPoolExecutor(len(parts)) as pool:
        run_each = pool.map if options.together else map
        for report in run_each(lambda name: parts[name](), options.only):
            report.print()
            passed = passed and not report.missed
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()

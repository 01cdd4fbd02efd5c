"""Times sends while many clients read PDF attachments at once.

Run it as `python -m benchmarks.attachments`. `--command` points it at another release's `mailward`.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.table import print_table
from tests.support.documents import pdf, receive_file
from tests.support.product import STACKS, installation

SEND_PAUSE_SECONDS = 0.05
MIN_SENDS = 20


def sends_beside_reads(agent: Any, files: list[str]) -> list[object]:
    """Read these attachments in parallel, and send one mail after another until the last read has ended."""
    started = time.monotonic()

    def read(file: str) -> tuple[int, float]:
        return agent.post("read_attachment", id=file).status_code, time.monotonic() - started

    sends: list[float] = []
    with ThreadPoolExecutor(max(len(files), 1)) as clients:
        reads = [clients.submit(read, file) for file in files]
        while len(sends) < MIN_SENDS or not all(future.done() for future in reads):
            before = time.monotonic()
            agent.send()
            sends.append(time.monotonic() - before)
            time.sleep(SEND_PAUSE_SECONDS)
    results = [future.result() for future in reads]
    return [
        f"{statistics.median(sends) * 1000:.0f} ms",
        f"{max(sends) * 1000:.0f} ms",
        f"{sum(status == 200 for status, _ in results)} of {len(files)}",
        f"{max((seconds for _, seconds in results), default=0):.1f} s",
    ]


def measure(agent: Any, reads: int, pages: int) -> Iterator[list[object]]:
    content = pdf(
        [[f"Line {line} on page {page} of the report" for line in range(60)] for page in range(pages)]
    )
    files = [receive_file(agent, content, "application/pdf", "report.pdf") for _ in range(reads + 1)]
    agent.send()  # The first send loads code.
    yield ["Nothing", *sends_beside_reads(agent, [])]
    yield ["One PDF, for the first time", *sends_beside_reads(agent, [files[0]] * reads)]
    yield ["The same PDF again", *sends_beside_reads(agent, [files[0]] * reads)]
    yield ["A PDF of its own for each client", *sends_beside_reads(agent, files[1:])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", help="the `mailward` to measure; by default the one beside this Python")
    parser.add_argument("--stack", choices=STACKS, default="embedded")
    parser.add_argument("--reads", type=int, default=40)
    parser.add_argument("--pages", type=int, default=100)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        installation(folder, options.stack, durable=True, command=options.command) as product,
    ):
        product.up()
        agent = product.agent(hourly_limit=100_000)
        headings = ["Being read", "Median send", "Slowest send", "Reads that succeeded", "Last read after"]
        print_table(headings, measure(agent, options.reads, options.pages))


if __name__ == "__main__":
    main()

"""Keeps ten agent workers running as processes, and kills them at planned steps."""

import random
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.waiting import until

WORKERS = 10
_SCRIPT = Path(__file__).with_name("agent_worker.py")
_CLIENT = Path(__file__).parents[3] / "clients" / "python"
# For each step that a worker prints: the longest delay of a kill, in seconds. A call takes about as long
# as its delay, so the kill comes before, during or after the server's work.
_DELAYS = {"claimed": 0.3, "replying": 0.05, "replied": 0.1, "closing": 0.03}
# What a worker was doing, by the last step that it printed.
MOMENTS = {
    "claimed": "between claim and reply",
    "writing": "between claim and reply",
    "replying": "during the reply",
    "replied": "between reply and done",
    "closing": "during done",
    "finished": "just after done",
}


@dataclass(frozen=True)
class Kill:
    # It is due once the workers have made this many claims.
    claims: int
    step: str
    delay: float


def plan_kills(count: int, claims: int, choices: random.Random) -> list[Kill]:
    """Spread the kills over this many claims, and evenly over the steps."""
    steps = (list(_DELAYS) * count)[:count]
    choices.shuffle(steps)
    return [
        Kill(1 + claims * index // count, step, choices.uniform(0, _DELAYS[step]))
        for index, step in enumerate(steps)
    ]


class Agents:
    """Runs the workers for the length of a `with` block. `killed` counts the kills by their moment."""

    def __init__(self, product: Any, key: str, seed: int, kills: Iterable[Kill]) -> None:
        self.product, self.key, self.seed = product, key, seed
        self.killed: Counter[str] = Counter()
        # Called with the customer's address when a worker has read a mail, and begins to write its reply.
        self.on_writing: Callable[[str], None] = lambda customer: None
        self._kills = deque(kills)
        self._claims = self._started = 0
        self._interrupted_mail: set[str] = set()
        self._processes: list[subprocess.Popen[str]] = []
        self._lock, self._stopping = threading.Lock(), False
        self._threads = [threading.Thread(target=self._keep_running) for _ in range(WORKERS)]

    def __enter__(self) -> "Agents":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stopping = True
        for process in self._processes:
            process.kill()
        for thread in self._threads:
            thread.join()

    def wait_until_started(self) -> None:
        until(lambda: self._started >= WORKERS, "the agent workers")

    def _keep_running(self) -> None:
        while process := self._start():
            with process:
                if not self._follow(process):
                    return

    def _start(self) -> "subprocess.Popen[str] | None":
        with self._lock, self.product.log.open("ab") as log:
            if self._stopping:
                return None
            seed = f"{self.seed}-{len(self._processes)}"
            process = subprocess.Popen(
                [sys.executable, "-S", "-P", "-u", _SCRIPT, self.product.url, seed],
                env={"PYTHONPATH": str(_CLIENT), "DESK_KEY": self.key},
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
            self._processes.append(process)
            return process

    def _follow(self, process: "subprocess.Popen[str]") -> bool:
        """Read a worker's steps until it ends. Return whether it ended by a planned kill."""
        assert process.stdout
        kill = None
        for line in process.stdout:
            step, _, detail = line.strip().partition(" ")
            with self._lock:
                if step == "started":
                    self._started += 1
                elif step == "claimed":
                    kill = self._kill_for(detail)
                elif step == "writing":
                    self.on_writing(detail)
                elif step == "finished" and kill:  # A call was refused, so the step never came.
                    self._kills.appendleft(kill)
                    kill = None
            if kill and step == kill.step:
                time.sleep(kill.delay)
                process.kill()
                last_step = [line, *process.stdout][-1].split()[0]
                with self._lock:
                    self.killed[MOMENTS[last_step]] += 1
                return True
        return False

    def _kill_for(self, mail_id: str) -> Kill | None:
        """Count a claim, and return the kill that is to interrupt it, if any.

        No mail is interrupted twice. Mailward gives a mail up after three claims, by design, and a crash of
        the database may use one of them.
        """
        self._claims += 1
        if not self._kills or self._kills[0].claims > self._claims or mail_id in self._interrupted_mail:
            return None
        self._interrupted_mail.add(mail_id)
        return self._kills.popleft()

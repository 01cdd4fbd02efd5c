"""Runs Mailward's two Celery workers, and kills them in the middle of an SMTP or IMAP exchange."""

import random
import threading
from collections import Counter, defaultdict, deque
from typing import Any

# The worker to kill at each moment. A run with few kills uses only the first of these.
MOMENTS = {
    "after the final dot": "send",
    "while fetching a mail": "poll",
    "before the final dot": "send",
    "after APPEND": "poll",
    "after MOVE": "poll",
}


def plan_kills(count: int, mails: int, choices: random.Random) -> dict[str, list[int]]:
    """Spread the kills over this many mails. Return, for each moment, at which of its turns to kill."""
    moments = (list(MOMENTS) * count)[:count]
    choices.shuffle(moments)
    turns = defaultdict(list)
    for index, moment in enumerate(moments):
        # Fewer mails are moved than answered, because killed agent workers leave their threads unclosed.
        last_turn = mails * 0.7 if moment == "after MOVE" else mails
        turns[moment].append(1 + int(last_turn * (index + choices.random()) / count))
    return turns


class CeleryWorkers:
    """`killed` counts the kills by their moment. A killed worker is replaced at once."""

    def __init__(self, product: Any, kills: dict[str, list[int]]) -> None:
        self.product = product
        self.killed: Counter[str] = Counter()
        self.processes = {group: self._start(group) for group in ("send", "poll")}
        self._kills = {moment: deque(turns) for moment, turns in kills.items()}
        self._turns: Counter[str] = Counter()
        self._lock = threading.Lock()

    def _start(self, group: str) -> Any:
        return self.product.start("worker", "--only", group)

    def watch(self, smtp: Any, imap_proxy: Any) -> None:
        """Have the servers report each moment. They hold their answer back until the worker is dead."""
        smtp.on_taken = lambda _: self._reached("after the final dot")
        last_turn = max(self._kills.get("before the final dot", []), default=0)
        smtp.fail("data", *[lambda: self._reached("before the final dot")] * last_turn)
        imap_proxy.from_server = self._on_imap_answer

    def _on_imap_answer(self, line: bytes) -> bytes:
        if b" OK [APPENDUID " in line:
            self._reached("after APPEND")
        elif b" OK [COPYUID " in line:
            self._reached("after MOVE")
        elif line.startswith(b"* ") and b" BODY[]" in line:
            self._reached("while fetching a mail")
        return line

    def _reached(self, moment: str) -> None:
        with self._lock:
            self._turns[moment] += 1
            planned = self._kills.get(moment)
            if planned and planned[0] <= self._turns[moment]:
                planned.popleft()
                group = MOMENTS[moment]
                self.product.kill(self.processes[group])
                self.processes[group] = self._start(group)
                self.killed[moment] += 1

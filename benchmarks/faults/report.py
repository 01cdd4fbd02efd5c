"""Collects the results of one part, so that parts that run at the same time print one after the other."""

from collections.abc import Sequence

from benchmarks.table import print_table


class Report:
    def __init__(self, title: str) -> None:
        self.title = title
        # The goals that were missed.
        self.missed: list[str] = []
        self._blocks: list[str | tuple[Sequence[str], Sequence[Sequence[object]]]] = []

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        self._blocks.append((headings, rows))

    def note(self, text: str) -> None:
        self._blocks.append(text)

    def require(self, is_met: bool, goal: str) -> None:
        if not is_met:
            self.missed.append(goal)

    def print(self) -> None:
        print(f"## {self.title}\n")
        for block in self._blocks:
            if isinstance(block, str):
                print(block)
            else:
                print_table(*block)
            print()
        verdict = [f"MISSED: {goal}" for goal in self.missed] or ["Every goal is met."]
        print(*verdict, "", sep="\n", flush=True)

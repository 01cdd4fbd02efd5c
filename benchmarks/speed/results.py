"""The rows of the results table: each is a measured figure beside its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    work: str
    figure: str
    compared_with: str = ""
    target: str = ""
    target_met: bool | None = None

    @property
    def cells(self) -> list[str]:
        return [
            self.work,
            self.figure,
            self.compared_with,
            self.target,
            {True: "yes", False: "NO", None: ""}[self.target_met],
        ]


def rate_against_peer(
    work: str, ours: float, peer: str, theirs: float, min_ratio: float | None = None
) -> Result:
    """Compare our rate per second with a peer's. Without `min_ratio`, there is no target."""
    ratio = ours / theirs
    figures = (f"{ours:,.0f}/s, {ratio:.2f} times", f"{peer}: {theirs:,.0f}/s")
    if not min_ratio:
        return Result(work, *figures)
    return Result(work, *figures, f"at least {min_ratio:g} times", ratio >= min_ratio)


def growth_against_baseline(
    work: str, large: float, small: float, unit: str, baseline: str, limit: float
) -> Result:
    """Compare a figure at a large size with the same at a small one. It may grow `limit` times."""
    figures = (f"{large:,.1f} {unit}, {large / small:.2f} times", f"{baseline}: {small:,.1f} {unit}")
    return Result(work, *figures, f"at most {limit:g} times", large / small <= limit)


def against_limit(work: str, figure: float, limit: float, unit: str) -> Result:
    """Compare a figure with a fixed upper limit."""
    digits = 2 if figure < 10 else 0
    return Result(work, f"{figure:,.{digits}f} {unit}", "", f"at most {limit:g} {unit}", figure <= limit)

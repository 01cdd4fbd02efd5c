"""A measured figure beside its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    work: str
    figure: str
    other: str = ""
    target: str = ""
    holds: bool | None = None

    @property
    def cells(self) -> list[str]:
        return [
            self.work,
            self.figure,
            self.other,
            self.target,
            {True: "yes", False: "NO", None: ""}[self.holds],
        ]


def faster(work: str, ours: float, peer: str, theirs: float, least: float | None = None) -> Line:
    ratio = ours / theirs
    figures = (f"{ours:,.0f}/s, {ratio:.2f} times", f"{peer}: {theirs:,.0f}/s")
    return (
        Line(work, *figures, f"at least {least:g} times", ratio >= least) if least else Line(work, *figures)
    )


def grown(work: str, large: float, small: float, unit: str, than: str, most: float) -> Line:
    figures = (f"{large:,.1f} {unit}, {large / small:.2f} times", f"{than}: {small:,.1f} {unit}")
    return Line(work, *figures, f"at most {most:g} times", large / small <= most)


def within(work: str, figure: float, most: float, unit: str) -> Line:
    digits = 2 if figure < 10 else 0
    return Line(work, f"{figure:,.{digits}f} {unit}", "", f"at most {most:g} {unit}", figure <= most)

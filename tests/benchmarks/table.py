"""A row of the benchmark's table: our figure, another's from the same run, and the target."""

from typing import NamedTuple

from tabulate import tabulate


class Row(NamedTuple):
    work: str
    unit: str
    ours: float
    peer: str
    theirs: float
    at_most: float | None = None
    at_least: float | None = None
    """Bounds on our figure over theirs. A row may have neither."""

    def cells(self):
        ratio = self.ours / self.theirs
        target = verdict = ""
        if self.at_most:
            target, verdict = f"≤ {self.at_most:g}", "yes" if ratio <= self.at_most else "**no**"
        if self.at_least:
            target, verdict = f"≥ {self.at_least:g}", "yes" if ratio >= self.at_least else "**no**"
        ours, theirs = (f"{shown(each)} {self.unit}".strip() for each in (self.ours, self.theirs))
        return [self.work, ours, f"{self.peer}: {theirs}", shown(ratio, 2), target, verdict]


def shown(value, digits=3):
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.{digits}g}"


def print_table(columns, rows):
    """As Markdown, for docs/performance.md."""
    print(tabulate(rows, columns, "github", disable_numparse=True), flush=True)


def print_rows(rows):
    columns = ["Work", "This", "Against", "Ratio", "Target", "Met"]
    print_table(columns, [row.cells() for row in rows])

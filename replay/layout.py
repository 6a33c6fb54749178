"""Sizes, times and tables as text for a terminal."""

from collections.abc import Iterator, Sequence

from typer import style

from recorder.quantities import as_datetime
from recorder.terminal import printable


def size(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    if size < 999_950:
        return f"{size / 1e3:.1f} kB"
    return f"{size / 1e6:.1f} MB" if size < 999_950_000 else f"{size / 1e9:.1f} GB"


def when(at: int) -> str:
    return as_datetime(at).strftime("%Y-%m-%d %H:%M:%S UTC")


def duration(ms: float) -> str:
    if ms < 999.5:
        return f"{ms:.1f} ms" if ms < 9.95 else f"{ms:.0f} ms"
    return f"{ms / 1e3:.1f} s"


def clipped(text: str, width: int) -> str:
    text = printable(text[: width + 1])
    return text if len(text) <= width else text[: width - 3] + "..."


def title(text: str) -> list[str]:
    return ["", style(text, bold=True)]


def table(align: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """`align` has `<` or `>` for each column."""
    from rich.cells import cell_len  # a timeline starts sooner without it

    widths = [max(map(cell_len, column)) for column in zip(head, *rows, strict=True)]

    def line(row: Sequence[str]) -> str:
        cells = (
            f"{cell:{side}{width + len(cell) - cell_len(cell)}}"
            for cell, side, width in zip(row, align, widths, strict=True)
        )
        return f"  {'  '.join(cells)}".rstrip()

    yield style(line(head), dim=True)
    yield from map(line, rows)

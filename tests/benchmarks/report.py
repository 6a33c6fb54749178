"""Turns rounds of rows into medians, and prints them as tables and against the targets."""

import statistics

from tabulate import tabulate

from tests.benchmarks.suites import STDIO_PEAK_MB, TARGETS


def summary(rounds):
    """One row for each candidate, with its cost on top of a direct connection."""
    rows = {name: median_row(rows) for name, rows in rounds.items()}
    direct = rows.get("direct", {})
    for row in rows.values():
        for column in "p50 µs", "start ms":
            if row is not direct and column in row and column in direct:
                row[f"added {column}"] = row[column] - direct[column]
    return rows


def median_row(rows):
    if "failed" in rows[-1]:
        return rows[-1]
    row = {column: statistics.median(row[column] for row in rows) for column in rows[0]}
    return row | {"byte-exact": "yes" if all(row["byte-exact"] for row in rows) else "no"}


def shown(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def print_table(rows):
    columns = dict.fromkeys(column for row in rows for column in row)
    columns = sorted(columns, key=lambda column: column in ("failed", "verdict"))
    cells = [[row.get(column, "") for column in columns] for row in rows]
    print(tabulate(cells, columns, disable_numparse=True), end="\n\n", flush=True)


def print_figures(title, rows):
    print_table(
        [
            {title: name} | {column: shown(value) for column, value in row.items()}
            for name, row in rows.items()
        ]
    )


def judged(target, figures):
    """A target's row, or None when this run left out one of its two sides."""
    ours = figures.get(target.workload, {}).get(target.ours)
    peer = figures.get(target.peer_workload or target.workload, {}).get(target.peer)
    if ours is None or peer is None:
        return None
    row = {
        "measure": f"{target.ours}: {target.column}, {target.workload}",
        "against": ", ".join(filter(None, [target.peer, target.peer_workload])),
    }
    ours, peer = ours.get(target.column), peer.get(target.column)
    if ours is None or peer is None or peer <= 0:
        return row | {"verdict": "failed"}
    ratio = ours / peer
    row |= {"ours": shown(ours), "theirs": shown(peer), "ratio": f"{ratio:.2f}"}
    if target.ratio is None:
        return row
    if target.column == "calls/s":
        return row | verdict(f">= {target.ratio:.2f}", ratio >= target.ratio)
    return row | verdict(f"<= {target.ratio:.2f}", ratio <= target.ratio)


def verdict(bound, is_met):
    return {"target": bound, "verdict": "met" if is_met else "MISSED"}


def print_targets(suite, figures):
    rows = [row for target in TARGETS[suite] if (row := judged(target, figures))]
    peaks = [by_name.get("ours", {}).get("peak MB") for by_name in figures.values()]
    if suite == "stdio" and all(peaks):
        memory = {"measure": "ours: peak MB", "ours": shown(max(peaks))}
        rows.append(memory | verdict(f"< {STDIO_PEAK_MB}", max(peaks) < STDIO_PEAK_MB))
    print_table(rows)

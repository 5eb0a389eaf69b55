"""Per-case scores as a file, and their summary as a table."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ..system.files import write_bytes, write_csv
from .protocols import Protocol

METRICS_FILE = "metrics.csv"
Row = dict[str, Any]
_NOT_AVERAGED = ("site", "case", "structure", "empty_prediction", "confidence", "seen_in_training", "protocol")


def write_scores(folder: Path, rows: Sequence[Row], protocol: Protocol) -> str:
    """Write `metrics.md` and, last, `metrics.csv`; return the summary."""
    summary = summarise(rows, protocol)
    write_bytes((folder / METRICS_FILE).with_suffix(".md"), summary.encode(errors="backslashreplace"))
    write_csv(folder / METRICS_FILE, list(rows[0]), rows)
    return summary


def summarise(rows: Sequence[Row], protocol: Protocol) -> str:
    """Means per site, then over sites. An empty prediction scores Dice 0, and is counted beside each distance."""
    scores = [column for column in rows[0] if column not in _NOT_AVERAGED]
    groups: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        groups[row["structure"]][row["site"]].append(row)
    table = [["site", "structure", "cases", "empty", *scores]]
    for structure, sites in groups.items():
        lines = [(site, [cases]) for site, cases in sites.items()]
        for site, members in lines + [("mean of sites", list(sites.values()))] * (len(sites) > 1):
            cases = [row for member in members for row in member]
            seen = " (SEEN IN TRAINING)" * any(row.get("seen_in_training") for row in cases)
            counts = [str(len(cases)), str(sum(row["empty_prediction"] for row in cases))]
            table.append([site + seen, structure, *counts, *(_mean(members, s) for s in scores)])
    warning = "\nThe model was trained on the marked sites, so their scores are not held-out scores.\n"
    seen_any = any(row.get("seen_in_training") for row in rows)
    return f"Protocol: {protocol.name} ({protocol.description}).\n\n{as_markdown(table)}\n{warning * seen_any}"


def as_markdown(table: list[list[str]]) -> str:
    lines = [list(map(_as_text, line)) for line in table]
    lines.insert(1, ["---"] * len(table[0]))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _mean(sites: list[list[Row]], column: str) -> str:
    finite = [[row[column] for row in rows if math.isfinite(row[column])] for rows in sites]
    infinite = sum(map(len, sites)) - sum(map(len, finite))
    means = [fmean(values) for values in finite if values]
    shown = f"{fmean(means):.{4 if 'dice' in column else 2}f}" if means else "-"
    return f"{shown} and {infinite} infinite" if infinite else shown


def _as_text(name: str) -> str:
    return re.sub(r"([|<>*`\\]|(?<=\])\()", r"\\\1", " ".join(name.split()))

"""Per-case scores as a file, and their summary as a table."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from tabulate import tabulate

from ..system.files import write_bytes, write_csv
from .protocols import Protocol

METRICS_FILE = "metrics.csv"
Row = dict[str, Any]
_NOT_AVERAGED = ("site", "case", "structure", "empty_prediction", "confidence", "seen_in_training", "protocol")
# What Markdown would act on: these signs, the "(" of a link, and an underscore at the edge of a word.
_MARKUP = re.compile(r"[|<>*`~&\\]|(?<=\])\(|(?<![^\W_])_|_(?![^\W_])")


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
    lines = []
    for structure, sites in groups.items():
        lines += [_line(site, structure, [cases], scores) for site, cases in sites.items()]
        if len(sites) > 1:
            lines.append(_line("mean of sites", structure, list(sites.values()), scores))
    table = as_markdown(["site", "structure", "cases", "empty", *scores], lines)
    summary = f"Protocol: {protocol.name} ({protocol.description}).\n\n{table}\n"
    if any(row.get("seen_in_training") for row in rows):
        summary += "\nThe model was trained on the marked sites, so their scores are not held-out scores.\n"
    return summary


def as_markdown(headings: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Every cell stays the text that it is: a site "007" is no number, and "*A*" is not emphasised."""
    cells = [[_escaped(cell) for cell in line] for line in lines]
    return tabulate(cells, [_escaped(heading) for heading in headings], "github", disable_numparse=True)


def _line(name: str, structure: str, sites: list[list[Row]], scores: Sequence[str]) -> list[str]:
    cases = [row for rows in sites for row in rows]
    if any(row.get("seen_in_training") for row in cases):
        name += " (SEEN IN TRAINING)"
    empty = sum(row["empty_prediction"] for row in cases)
    return [name, structure, str(len(cases)), str(empty), *(_mean(sites, score) for score in scores)]


def _mean(sites: list[list[Row]], column: str) -> str:
    finite = [[row[column] for row in rows if math.isfinite(row[column])] for rows in sites]
    infinite = sum(map(len, sites)) - sum(map(len, finite))
    means = [fmean(values) for values in finite if values]
    shown = f"{fmean(means):.{4 if 'dice' in column else 2}f}" if means else "-"
    return f"{shown} and {infinite} infinite" if infinite else shown


def _escaped(name: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(name.split()))

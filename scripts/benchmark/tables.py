"""Result tables, from records alone."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..evaluation.protocols import find_protocol
from ..evaluation.summary import as_markdown
from ..system.files import write_bytes, write_csv
from .grid import REFERENCE
from .records import Record, read_records

_RESAMPLES = 2000
_NAMED_IN_LATEX = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_LATEX = {ord(sign): rf"\{sign}" for sign in "&%$#_{}"} | {ord(s): rf"\text{n}{{}}" for s, n in _NAMED_IN_LATEX.items()}
# For each site, (cases, structures) scores, averaged over seeds; infinite ones are masked.
BySite = dict[str, np.ma.MaskedArray]


def write_tables(folder: Path, protocol_name: str) -> str:
    """Dice and ASD as Markdown, CSV and LaTeX under `tables/`. Returns the Markdown."""
    protocol, records = find_protocol(protocol_name), read_records(folder)
    if not records:
        raise InputError(f"There are no benchmark records in {folder / 'records'}.")
    pages = []
    for score in [column for column in records[0].scores[protocol.name][0] if column == "dice" or "asd" in column]:
        table, stem = build_table(records, protocol.name, score), f"{protocol.name}_{score}"
        measure, _, unit = score.replace("asd", "ASD").replace("one_way_", "one-way ").partition("_")
        caption = (
            f"{measure[0].upper()}{measure[1:]} ({unit or '%'}). Protocol: {protocol.name} ({protocol.description}). "
            "Brackets: 95% bootstrap intervals over cases within sites, with seeds averaged."
        )
        if unit:
            caption += " Infinite distances, from the masks counted as empty, are left out."
        pages.append(f"{caption}\n\n{as_markdown(table)}\n")
        write_bytes(folder / "tables" / f"{stem}.md", pages[-1].encode())
        write_bytes(folder / "tables" / f"{stem}.tex", _as_latex(table, caption).encode())
        rows = [
            {**dict(zip(table[0], map(_number, line), strict=True)), "protocol": protocol.name} for line in table[1:]
        ]
        write_csv(folder / "tables" / f"{stem}.csv", list(rows[0]), rows)
    return "\n".join(pages)


def build_table(records: Sequence[Record], protocol: str, score: str) -> list[list[str]]:
    """A line per variant. The mean over sites is given only where every site has a record."""
    sites = sorted({record.site for record in records})
    structures = list(dict.fromkeys(row["structure"] for row in records[0].scores[protocol]))
    headings = [site if len(structures) == 1 else f"{site} {structure}" for site in sites for structure in structures]
    table = [["variant", *headings, "mean", "interval", f"minus {REFERENCE}", "its interval", "seeds", "empty"]]
    by_variant = defaultdict(list)
    for record in sorted(records, key=lambda record: record.variant != REFERENCE):
        by_variant[record.variant].append(record)
    for variant, own in by_variant.items():
        scores = _by_site(own, protocol, score)
        cells = [
            _shown(scores[site][:, k].mean()) if site in scores else ""
            for site in sites
            for k in range(len(structures))
        ]
        # A difference is paired: the same cases, sites and seeds on both sides.
        shared = {(r.site, r.seed) for r in own} & {(r.site, r.seed) for r in by_variant.get(REFERENCE, ())}
        ours, theirs = (
            _by_site([r for r in side if (r.site, r.seed) in shared], protocol, score)
            for side in (own, by_variant.get(REFERENCE, []))
        )
        difference = {site: ours[site] - theirs[site] for site in ours if variant != REFERENCE}
        seeds = sorted({sum(record.site == site for record in own) for site in scores})
        empty = sum(row["empty_prediction"] for record in own for row in record.scores[protocol])
        summary = [*_mean_and_interval(scores, sites), *_mean_and_interval(difference, sites)]
        table.append(
            [variant, *cells, *summary, " to ".join(map(str, dict.fromkeys((seeds[0], seeds[-1])))), str(empty)]
        )
    return table


def _by_site(records: Sequence[Record], protocol: str, score: str) -> BySite:
    runs = defaultdict(list)
    for record in records:
        rows = record.scores[protocol]
        runs[record.site].append(
            np.reshape([row[score] for row in rows], (-1, len({row["structure"] for row in rows})))
        )
    scale = 100 if score == "dice" else 1
    return {site: np.ma.masked_invalid(scores).mean(axis=0) * scale for site, scores in runs.items()}


def _mean_and_interval(scores: BySite, sites: Sequence[str]) -> tuple[str, str]:
    if set(scores) != set(sites):
        return "", ""
    # Cells first: a case's own mean would gain from a hard structure that was not found.
    cells = np.ma.stack([scores[site].mean(axis=0) for site in sites])
    if np.ma.is_masked(cells):
        return "", ""
    random = np.random.default_rng(0)
    draws = [scores[site][random.choice(len(scores[site]), (_RESAMPLES, len(scores[site])))] for site in sites]
    resampled = np.mean([draw.mean(axis=1).filled(np.nan) for draw in draws], axis=(0, 2))
    return f"{cells.mean():.2f}", "[{:.2f}, {:.2f}]".format(*np.nanpercentile(resampled, [2.5, 97.5]))


def _shown(mean: float) -> str:
    return "" if np.ma.is_masked(mean) else f"{mean:.2f}"


def _number(cell: str) -> float | str:
    return float(cell) if re.fullmatch(r"-?\d+\.\d+", cell) else cell


def _as_latex(table: list[list[str]], caption: str) -> str:
    head, *body = (" & ".join(f"{{{cell.translate(_LATEX)}}}" for cell in line) + r" \\" for line in table)
    layout = "l" + "r" * (len(table[0]) - 1)
    lines = [
        r"\begin{table}  % needs \usepackage{graphicx}",
        rf"\caption{{{caption.translate(_LATEX)}}}",
        r"\resizebox{\linewidth}{!}{%",
        rf"\begin{{tabular}}{{{layout}}}",
        r"\hline",
        head,
        r"\hline",
    ]
    return "\n".join([*lines, *body, r"\hline", r"\end{tabular}}", r"\end{table}", ""])

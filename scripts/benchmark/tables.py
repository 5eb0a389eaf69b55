"""Result tables as Markdown, CSV and LaTeX."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from ..errors import InputError
from ..evaluation.protocols import Protocol, find_protocol
from ..evaluation.summary import as_markdown
from ..system.files import write_bytes, write_csv
from .records import Record, read_records
from .standings import Estimate, Standing, standings
from .variants import BASELINE

logger = logging.getLogger("dgseg")
Cell = str | int | float | None
# The cells of one variant, by their headings.
Line = dict[str, Cell]
_DECIMALS = 2


def write_tables(folder: Path, protocol_name: str) -> str:
    """Dice and ASD under `tables/`. Returns the Markdown."""
    protocol, records = find_protocol(protocol_name), read_records(folder)
    if not records:
        raise InputError(f"There are no benchmark records in {folder / 'records'}.")
    _check_rows(records, folder)
    pages = []
    for score in [name for name in records[0].scores[protocol.name][0].scores if name == "dice" or "asd" in name]:
        table, caption = build_table(records, protocol.name, score), _caption(protocol, score)
        stem = folder / "tables" / f"{protocol.name}_{score}"
        pages.append(f"{caption}\n\n{as_markdown(list(table[0]), formatted(table))}\n")
        for suffix, text in ((".md", pages[-1]), (".tex", _as_latex(table, caption))):
            write_bytes(stem.with_suffix(suffix), text.encode(errors="backslashreplace"))
        rows = [{**_rounded(line), "protocol": protocol.name} for line in table]
        write_csv(stem.with_suffix(".csv"), list(rows[0]), rows)
    return "\n".join(pages)


def build_table(records: Sequence[Record], protocol: str, score: str) -> list[Line]:
    return [_line(standing) for standing in standings(records, protocol, score)]


def formatted(table: Sequence[Line]) -> list[list[str]]:
    return [[_shown(cell) for cell in line.values()] for line in table]


def _check_rows(records: Sequence[Record], folder: Path) -> None:
    """Records may have been copied together by hand, or written by a release that checked less."""
    budgets: dict[str, str] = {}
    for record in records:
        budget = record.settings.budget
        if budget and budgets.setdefault(record.variant, budget) != budget:
            raise InputError(
                f"{folder / 'records' / record.variant} mixes runs of {budgets[record.variant]} and of {budget}. "
                "Keep each budget in a folder of its own."
            )
    trained = {record.settings.method.lower() for record in records if record.variant == BASELINE}
    for method in sorted(trained - {BASELINE}):
        logger.warning("The row %s was trained with the method %s, so it is no baseline.", BASELINE, method)


def _line(standing: Standing) -> Line:
    fewest, most = min(standing.seeds), max(standing.seeds)
    summary: Line = {
        "mean": standing.overall.mean if standing.overall else None,
        "interval": _interval(standing.overall),
        f"minus {BASELINE}": standing.over_baseline.mean if standing.over_baseline else None,
        "its interval": _interval(standing.over_baseline),
        "seeds": most if fewest == most else f"{fewest} to {most}",
        "empty": standing.empty,
    }
    has_one_structure = len({structure for _, structure in standing.means}) == 1
    line: Line = {"variant": standing.variant}
    for (site, structure), mean in standing.means.items():
        heading = site if has_one_structure else f"{site} {structure}"
        is_taken = heading in ("variant", "protocol", *summary)
        line[f"site {heading}" if is_taken else heading] = mean
    return line | summary


def _interval(estimate: Estimate | None) -> str | None:
    return f"[{_shown(estimate.low)}, {_shown(estimate.high)}]" if estimate else None


def _shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.{_DECIMALS}f}"
    return "" if cell is None else str(cell)


def _rounded(line: Line) -> Line:
    return {heading: round(cell, _DECIMALS) if isinstance(cell, float) else cell for heading, cell in line.items()}


def _caption(protocol: Protocol, score: str) -> str:
    measure, _, unit = score.replace("asd", "ASD").replace("one_way_", "one-way ").partition("_")
    caption = (
        f"{measure[0].upper()}{measure[1:]} ({unit or '%'}). Protocol: {protocol.name} ({protocol.description}). "
        "Brackets: 95% bootstrap intervals over cases within sites, with seeds averaged."
    )
    return f"{caption} Infinite distances, from the masks counted as empty, are left out." if unit else caption


def _as_latex(table: Sequence[Line], caption: str) -> str:
    headings = [" ".join(heading.split()) for heading in table[0]]
    alignment = ["left", *("right" for _ in headings[1:])]
    tabular = tabulate(formatted(table), headings, "latex", disable_numparse=True, colalign=alignment)
    lines = [
        r"\begin{table}  % needs \usepackage{graphicx}",
        r"\caption{" + caption.replace("%", r"\%") + "}",
        r"\resizebox{\linewidth}{!}{%",
        # tabulate escapes every other sign. LaTeX's default font would print this one as a dash.
        tabular.replace("|", r"\textbar{}") + "}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"

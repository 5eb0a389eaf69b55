"""The numbers of a result table, from records alone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .records import Record
from .variants import BASELINE

_RESAMPLES = 2000
_INTERVAL_PERCENTILES = (2.5, 97.5)
# For each site, (cases, structures) scores, averaged over seeds; infinite ones are masked.
BySite = dict[str, np.ma.MaskedArray]


@dataclass(frozen=True)
class Estimate:
    """A mean over sites, with its 95% bootstrap interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Standing:
    """How one variant did. None stands for what its records cannot give.

    Attributes:
        means: by site and structure.
        overall: given only where every site has a record.
        over_baseline: the paired difference, on the same cases, sites and seeds.
        seeds: how many each of its sites has.
        empty: the number of empty masks.
    """

    variant: str
    means: dict[tuple[str, str], float | None]
    overall: Estimate | None
    over_baseline: Estimate | None
    seeds: list[int]
    empty: int


def standings(records: Sequence[Record], protocol: str, score: str) -> list[Standing]:
    """The baseline comes first. Dice is in per cent."""
    sites = sorted({record.site for record in records})
    structures = list(dict.fromkeys(row.structure for row in records[0].scores[protocol]))
    by_variant = defaultdict(list)
    for record in sorted(records, key=lambda record: record.variant != BASELINE):
        by_variant[record.variant].append(record)
    table = []
    for variant, own in by_variant.items():
        scores = _by_site(own, protocol, score)
        baseline = [] if variant == BASELINE else by_variant.get(BASELINE, [])
        ours = _by_site(_paired(own, baseline), protocol, score)
        theirs = _by_site(_paired(baseline, own), protocol, score)
        means = {
            (site, structure): _mean(scores[site][:, index]) if site in scores else None
            for site in sites
            for index, structure in enumerate(structures)
        }
        difference = _estimate({site: ours[site] - theirs[site] for site in ours}, sites)
        seeds = list(Counter(record.site for record in own).values())
        empty = sum(row.empty_prediction for record in own for row in record.scores[protocol])
        table.append(Standing(variant, means, _estimate(scores, sites), difference, seeds, empty))
    return table


def _paired(records: Sequence[Record], others: Sequence[Record]) -> list[Record]:
    shared = {(other.site, other.seed) for other in others}
    return [record for record in records if (record.site, record.seed) in shared]


def _by_site(records: Sequence[Record], protocol: str, score: str) -> BySite:
    runs = defaultdict(list)
    for record in records:
        rows = record.scores[protocol]
        structures = len({row.structure for row in rows})
        runs[record.site].append(np.reshape([row.scores[score] for row in rows], (-1, structures)))
    scale = 100 if score == "dice" else 1
    return {site: np.ma.masked_invalid(scores).mean(axis=0) * scale for site, scores in runs.items()}


def _mean(scores: np.ma.MaskedArray) -> float | None:
    return float(scores.mean()) if scores.count() else None


def _estimate(scores: BySite, sites: Sequence[str]) -> Estimate | None:
    if set(scores) != set(sites):
        return None
    # Cells first: a case's own mean would gain from a hard structure that was not found.
    cells = np.ma.stack([scores[site].mean(axis=0) for site in sites])
    if np.ma.is_masked(cells):
        return None
    random = np.random.default_rng(0)
    draws = [scores[site][random.choice(len(scores[site]), (_RESAMPLES, len(scores[site])))] for site in sites]
    resampled = np.mean([draw.mean(axis=1).filled(np.nan) for draw in draws], axis=(0, 2))
    low, high = np.nanpercentile(resampled, _INTERVAL_PERCENTILES)
    return Estimate(float(cells.mean()), float(low), float(high))

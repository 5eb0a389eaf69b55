"""Scoring a model, or a folder of masks, against labelled cases."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from ..data.cases import Case, read_mask
from ..data.check import check_cases
from ..data.check import summarise as summarise_data
from ..data.seen import was_seen
from ..data.split import find_cases, match_site, scored_cases
from ..errors import InputError
from ..images.likeness import likeness
from ..images.reading import read_scan
from ..images.scan import Scan
from ..model.folder import RUN_MARKER
from ..model.task import Task
from ..report.picture import draw, encode
from ..segmenting.ensemble import Ensemble
from ..segmenting.segmentation import Segmentation
from ..settings.overlays import load_task
from ..system.files import StrPath, write_bytes
from .predictions import match_predictions
from .protocols import STRICT, Comparison, Protocol, find_protocol
from .summary import METRICS_FILE, Row, summarise, write_scores

logger = logging.getLogger("dgseg")
_EXAMPLES_FILE = "examples.png"
_MOST_VOXELS_EQUAL_BY_SKILL = 2000  # a small, plain object can be outlined exactly


def evaluate(
    dataset_dir: StrPath | None,
    task: StrPath | Task | None = None,
    model: StrPath | Sequence[StrPath] | None = None,
    predictions: StrPath | None = None,
    site: object = None,
    protocol: str = "strict",
    output_dir: StrPath | None = None,
    device: str | None = None,
) -> list[Row]:
    """Print the summary and return a row per case and structure.

    Args:
        dataset_dir: the labelled cases. Of a site with a test part, only that is scored.
        task: reads the masks in `predictions`: "prostate" (the default), "fundus" or a file. A model brings its own.
        model: a model, or several for an ensemble.
        predictions: a folder of masks, in place of a model.
        site: score only this one.
        protocol: "strict" or "literature".
        output_dir: where `metrics.csv` goes; None only prints.
    """
    if dataset_dir is None or (model is None) == (predictions is None):
        raise InputError("Give the labelled data, and either --model or --predictions.")
    scoring, folder = find_protocol(protocol), None if output_dir is None else Path(output_dir)
    if folder:
        _refuse_taken(folder)
    ensemble = None if model is None else Ensemble.load(model, device)
    named = load_task(task) if isinstance(task, (str, os.PathLike)) else task
    task = ensemble.task if ensemble else named or load_task("prostate")
    if named and named.structures != task.structures:
        raise InputError(f"The model segments {task.name}, not {named.name}. Leave out --task: a model brings its own.")
    found = find_cases(dataset_dir, task)
    sites = sorted({case.site for case in found}) if site is None else [match_site(site, found)]
    cases = [case for name in sites for case in scored_cases(found, name)]
    logger.info("%s\n", summarise_data(check_cases(cases, task), task))
    if ensemble:
        return score_model(ensemble, cases, folder, scoring)
    rows = []
    for case, mask in zip(cases, match_predictions(Path(predictions or ""), cases, found, task.kind), strict=True):
        scan = read_scan(case.source)
        rows += score_case(case, scan, task, read_mask(mask, scan, task), None, case.read_mask(scan, task), scoring)
    return _publish(rows, folder, scoring)


def _refuse_taken(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the output must be a folder.")
    for name in (RUN_MARKER, METRICS_FILE, Path(METRICS_FILE).with_suffix(".md"), _EXAMPLES_FILE):
        if (folder / name).exists():
            raise InputError(f"{folder} already holds {name}. Choose another output folder.")


def score_model(
    ensemble: Ensemble,
    cases: Sequence[Case],
    folder: Path | None,
    protocol: Protocol = STRICT,
    on_result: Callable[[Case, Segmentation, np.ndarray], None] | None = None,
) -> list[Row]:
    """Segment as `dgseg predict` does. A label is read only once its case's prediction is final.

    `on_result` gets each case, its result and its true mask.
    """
    rows, mean_dice = [], {}
    for case in tqdm(cases, "Scoring", unit="case", leave=False, disable=None):
        result = ensemble(case.source)
        truth, marks = case.read_mask(result.scan, ensemble.task), (result.scan.fingerprint(), likeness(result.scan))
        if np.count_nonzero(truth) > _MOST_VOXELS_EQUAL_BY_SKILL and np.array_equal(truth, result.mask):
            raise InputError(
                f"{case.label}: it equals this model's own mask in every voxel, so it is a prediction that was saved "
                "again, and cannot score the model. Correct it by hand, or leave the case out."
            )
        seen = any(was_seen(member.provenance, case.site, *marks) for member in ensemble.members)
        scored = score_case(case, result.scan, ensemble.task, result.mask, result.levels, truth, protocol)
        rows += [{**row, "confidence": result.confidence, "seen_in_training": int(seen)} for row in scored]
        mean_dice[case] = np.mean([row["dice"] for row in scored])
        if on_result:
            on_result(case, result, truth)
    if folder:
        _draw_examples(ensemble, sorted(mean_dice, key=mean_dice.__getitem__), folder / _EXAMPLES_FILE)
    _publish(rows, folder, protocol)
    if folder:
        logger.info("Worst, median and best case (blue: predicted, yellow: true): %s", folder / _EXAMPLES_FILE)
    return rows


def score_case(
    case: Case,
    scan: Scan,
    task: Task,
    mask: np.ndarray,
    levels: np.ndarray | None,
    true_mask: np.ndarray,
    protocol: Protocol,
) -> list[Row]:
    predicted, truth = task.to_structures(mask), task.to_structures(true_mask)
    return [
        {
            "site": case.site,
            "case": case.name,
            "structure": structure,
            **protocol.score(Comparison(predicted[k], truth[k], None if levels is None else levels[k], scan, task)),
            "protocol": protocol.name,
        }
        for k, structure in enumerate(task.structures)
    ]


def _publish(rows: list[Row], folder: Path | None, protocol: Protocol) -> list[Row]:
    logger.info(write_scores(folder, rows, protocol) if folder else summarise(rows, protocol))
    return rows


def _draw_examples(ensemble: Ensemble, ranked: Sequence[Case], path: Path) -> None:
    strips = []
    for case in dict.fromkeys((ranked[0], ranked[len(ranked) // 2], ranked[-1])):
        result = ensemble(case.source)
        strips.append(np.asarray(draw(result, case.read_mask(result.scan, ensemble.task))))
    write_bytes(path, encode(Image.fromarray(np.concatenate(strips)), "PNG"))

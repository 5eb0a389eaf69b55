"""The two ways of scoring a case."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..images.pieces import largest_pieces
from ..images.scan import Scan
from ..model.task import Task
from .metrics import dice, surface_distances, surface_scores

Scores = dict[str, float]
_EMPTY_PHOTO_ASD = 100.0


@dataclass(frozen=True)
class Comparison:
    """One structure of one case. `levels` is the model's probability; a mask from a file has none."""

    predicted: np.ndarray
    truth: np.ndarray
    levels: np.ndarray | None
    scan: Scan
    task: Task


def _strict(case: Comparison) -> Scores:
    unit, tolerance = "px" if case.scan.is_photo else "mm", case.task.tolerance
    asd, hd95, surface_dice = surface_scores(case.predicted, case.truth, case.scan.spacing.tolist(), tolerance)
    return {
        "dice": dice(case.predicted, case.truth),
        f"asd_{unit}": asd,
        f"hd95_{unit}": hd95,
        f"surface_dice_{tolerance:g}{unit}": surface_dice,
        "empty_prediction": int(not case.predicted.any()),
    }


def _literature(case: Comparison) -> Scores:
    is_photo = case.scan.is_photo
    found = case.predicted if case.levels is None else case.levels > 255 * (0.75 if is_photo else 0.5)
    predicted, truth = case.scan.to_slice_order(np.stack([found, case.truth]))
    if is_photo:
        predicted = ndimage.binary_fill_holes(largest_pieces(predicted[..., 0], corners_connect=True))[..., None]
    else:
        predicted = largest_pieces(predicted & truth.any(axis=(0, 1)))
    one_way = float(surface_distances(predicted, truth, (1, 1, 1))[0].mean())
    return {
        "dice": dice(predicted, truth, smooth=float(is_photo)),
        f"one_way_asd_{'px' if is_photo else 'voxels'}": _EMPTY_PHOTO_ASD
        if is_photo and not predicted.any()
        else one_way,
        "empty_prediction": int(not predicted.any()),
    }


@dataclass(frozen=True)
class Protocol:
    name: str
    description: str
    score: Callable[[Comparison], Scores]


STRICT = Protocol("strict", "whole images on the original grid; symmetric distances", _strict)
LITERATURE = Protocol(
    "literature",
    "lenient, as in published code: the true mask blanks slices without the organ; one-way distances in voxels",
    _literature,
)
PROTOCOLS = {protocol.name: protocol for protocol in (STRICT, LITERATURE)}


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise InputError(f"The protocol is '{name}'; choose {' or '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]

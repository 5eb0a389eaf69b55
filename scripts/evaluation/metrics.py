"""Overlap and surface distances of one structure in one case."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from monai.metrics.utils import get_edge_surface_distance

from ..images.pieces import bounding_box


def dice(predicted: np.ndarray, truth: np.ndarray, smooth: float = 0.0) -> float:
    """1 if both masks are empty."""
    size = np.count_nonzero(predicted) + np.count_nonzero(truth) + smooth
    return float((2 * np.count_nonzero(predicted & truth) + smooth) / size) if size else 1.0


def surface_distances(
    predicted: np.ndarray, truth: np.ndarray, spacing: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """From each border voxel of the prediction to the nearest of the truth, and the other way.

    Between two empty masks the distance is 0; if only one is empty it is infinite. An axis of length 1 is
    dropped, so that a photo's border is its outline.
    """
    if not (predicted.any() and truth.any()):
        distance = np.array([math.inf if predicted.any() or truth.any() else 0.0])
        return distance, distance
    box = bounding_box(predicted | truth)
    flat = tuple(axis for axis, length in enumerate(truth.shape) if length == 1)
    first, second = (np.ascontiguousarray(mask[box].squeeze(flat)) for mask in (predicted, truth))
    lengths = [float(length) for axis, length in enumerate(spacing) if axis not in flat]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # MONAI warns of an argument that it passes itself
        _, distances, _ = get_edge_surface_distance(first, second, spacing=lengths, symmetric=True)  # type: ignore[arg-type]
    return np.asarray(distances[0]), np.asarray(distances[-1])


def surface_scores(
    predicted: np.ndarray, truth: np.ndarray, spacing: Sequence[float], tolerance: float
) -> tuple[float, float, float]:
    """ASD, HD95 and surface Dice, over the border voxels of both masks together, as MedPy pools them."""
    pooled = np.concatenate(surface_distances(predicted, truth, spacing))
    hd95 = np.percentile(pooled, 95) if np.isfinite(pooled).all() else math.inf
    return float(pooled.mean()), float(hd95), float((pooled <= tolerance + 1e-5).mean())

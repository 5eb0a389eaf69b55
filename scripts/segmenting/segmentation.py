"""The result for one image."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ..images.pieces import bounding_box
from ..images.plausibility import doubts_about
from ..images.scan import Scan
from ..model.task import Task
from ..networks.monte_carlo import binary_entropy

_ENTROPY_LEVELS = (binary_entropy(torch.arange(256) / 255) / math.log(2) * 255).round().to(torch.uint8).numpy()
_CUT_OFF_SHARE = 0.15
_CUT_OFF_AREA = 0.7  # of the largest cross-section, on the first or last slice


def as_fraction(levels: np.ndarray) -> np.ndarray:
    return levels / np.float32(255)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Arrays lie on the input's own grid, in its axis order: (X, Y, Z), or (width, height, 1) for a photo.

    Attributes:
        mask: uint8 label values.
        levels: each structure's probability in 256 levels, (K, X, Y, Z).
        agreement: the mean pairwise Dice of the Monte Carlo passes.
        review_below: a lower confidence asks for review.
        unfamiliar: what was found does not look like the training images.
    """

    scan: Scan
    task: Task
    mask: np.ndarray
    levels: np.ndarray
    agreement: float
    review_below: float
    unfamiliar: bool

    @cached_property
    def uncertainty_levels(self) -> np.ndarray:
        """Binary entropy in bits of each voxel's most uncertain structure, in 256 levels."""
        return _ENTROPY_LEVELS[self.levels.T].max(axis=-1).T

    @property
    def confidence(self) -> float:
        """An estimate of the mask's quality, 0 to 1. A result with a sign of being wrong gets at most one half."""
        return self.agreement / 2 if self._warning_signs else self.agreement

    @property
    def review_reasons(self) -> list[str]:
        """Why a human should look; empty if nothing calls for it."""
        unsure = self.agreement < self.review_below and self.mask.any()
        return self._warning_signs + ["the model is unsure"] * bool(unsure)

    @cached_property
    def measurements(self) -> dict[str, float]:
        """Volumes in mL, or areas in pixels with the vertical cup-to-disc ratio."""
        structures = dict(zip(self.task.structures, self.task.to_structures(self.mask), strict=True))
        voxel_ml = abs(float(np.linalg.det(self.scan.affine[:3, :3]))) / 1000
        unit, scale = ("area_px", 1) if self.scan.is_photo else ("volume_ml", voxel_ml)
        measured = {f"{name}_{unit}": int(np.count_nonzero(mask)) * scale for name, mask in structures.items()}
        if self.scan.is_photo and {"disc", "cup"} <= structures.keys() and structures["disc"].any():
            cup, disc = (int(structures[name].any(axis=(0, 2)).sum()) for name in ("cup", "disc"))
            measured["vertical_cup_to_disc_ratio"] = cup / disc
        return measured

    @cached_property
    def _warning_signs(self) -> list[str]:
        signs = doubts_about(self.scan, self.task)
        if not self.mask.any():
            return ["the mask is empty", *signs]
        if self.unfamiliar:
            signs.append("it does not look like the training images")
        if self.task.is_volume:
            (low, high), volume = self.task.volume_ml or (0, math.inf), next(iter(self.measurements.values()))
            if not low <= volume <= high:
                signs.append(f"a volume of {volume:.0f} mL is outside the usual {low:g} to {high:g}")
        if self.task.one_piece and self._share_on_border() > _CUT_OFF_SHARE:
            signs.append("the mask runs off the edge of the image")
        if self.task.one_piece and self.task.is_volume:
            areas = np.count_nonzero(self.scan.to_slice_order(self.mask[None])[0], axis=(0, 1))
            if max(areas[0], areas[-1]) > _CUT_OFF_AREA * areas.max():
                signs.append("the scan ends inside the organ")
        return signs

    def _share_on_border(self) -> float:
        """How much of the outline of the mask's box lies on the image's in-plane border."""
        outline = self.scan.to_slice_order(self.mask[None])[0].any(axis=2)
        box = bounding_box(outline)
        assert box is not None
        touching = sum(int(edge.sum()) for edge in (outline[0], outline[-1], outline[:, 0], outline[:, -1]))
        return touching / (2 * sum(outline[box].shape))

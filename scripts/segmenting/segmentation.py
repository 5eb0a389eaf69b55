"""The result for one image."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ..images.scan import Scan
from ..model.plan import Plan
from ..model.task import Task
from ..networks.monte_carlo import binary_entropy
from ..quality.measurements import measure
from ..quality.verdict import Evidence, Verdict, judge

_ENTROPY_LEVELS = (binary_entropy(torch.arange(256) / 255) / math.log(2) * 255).round().to(torch.uint8).numpy()


def as_fraction(levels: np.ndarray) -> np.ndarray:
    return levels / np.float32(255)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Arrays lie on the input's own grid, in its axis order: (X, Y, Z), or (width, height, 1) for a photo.

    Attributes:
        mask: uint8 label values.
        levels: each structure's probability in 256 levels, (K, X, Y, Z).
    """

    scan: Scan
    plan: Plan
    mask: np.ndarray
    levels: np.ndarray
    evidence: Evidence

    @property
    def task(self) -> Task:
        return self.plan.task

    @cached_property
    def uncertainty_levels(self) -> np.ndarray:
        """Binary entropy in bits of each voxel's most uncertain structure, in 256 levels."""
        return _ENTROPY_LEVELS[self.levels.T].max(axis=-1).T

    @cached_property
    def measurements(self) -> dict[str, float]:
        return measure(self.mask, self.scan, self.task)

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.mask, self.scan, self.plan, self.evidence)

    @property
    def confidence(self) -> float:
        return self.verdict.confidence

    @property
    def review_reasons(self) -> list[str]:
        return self.verdict.reasons

"""Drawing training batches of slices."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..pieces import box_centre, box_width
from ..windows import Window, resize
from .slices import CachedCase, SliceDataset

_EXTENDED_SHARE = 0.75


class SliceLoader:
    """Batches of `image` (B, C, H, W), `label` (B, K, H, W) and `site` (B,).

    A batch depends only on the seed and on `step`, so a resumed run sees what an unbroken one would.

    Args:
        dataset: the training cases.
        batch_size: slices per step.
        seed: of the draws.
        steps_per_epoch: slices are drawn at random, each site equally often. With None, an epoch is instead
            one shuffled pass over the slices.
        empty_weight: how often a slice without any structure is drawn, beside one with; 0 is never.
        patch: the side that augmentation will cut. A window of twice that, around the structures, is
            loaded. None loads whole slices, which must then be of one size.
        fill: zoom so that the object spans this share of the patch; for photographs, which have no scale.
        anywhere: the share of windows placed at random, which teaches the network what the organ is not.
    """

    def __init__(
        self,
        dataset: SliceDataset,
        batch_size: int,
        seed: int = 0,
        steps_per_epoch: int | None = None,
        empty_weight: float = 1.0,
        patch: int | None = None,
        fill: float | None = None,
        anywhere: float = 0.0,
    ) -> None:
        if batch_size < 1 or (steps_per_epoch is not None and steps_per_epoch < 1):
            raise InputError("batch_size and steps_per_epoch must be at least 1.")
        self.dataset, self.batch_size, self.seed, self.steps_per_epoch = dataset, batch_size, seed, steps_per_epoch
        self.empty_weight, self.patch, self.fill, self.anywhere = empty_weight, patch, fill, anywhere
        self.step = 0

    @property
    def epoch_length(self) -> int:
        return self.steps_per_epoch or math.ceil(len(self._slices) / self.batch_size)

    @cached_property
    def sites(self) -> list[str]:
        return sorted({case.site for case in self.dataset.cases})

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        while True:
            self.step += 1
            yield self.batch(self.step - 1)

    def batch(self, step: int) -> dict[str, Tensor]:
        random = np.random.default_rng([self.seed, step])
        chosen = [self._slices[index] for index in self._choose(step, random)]
        stack = torch.stack([self._load(case, index, random) for case, index in chosen])
        structures = self.dataset.task.channels
        sites = torch.tensor([self.sites.index(case.site) for case, _ in chosen])
        return {"image": stack[:, :-structures], "label": stack[:, -structures:], "site": sites}

    @cached_property
    def _slices(self) -> list[tuple[CachedCase, int]]:
        if not any(case.occupied.any() for case in self.dataset.cases):
            raise InputError("Every training label is empty, so there is nothing to learn.")
        return [
            (case, index)
            for case in self.dataset.cases
            for index, occupied in enumerate(case.occupied)
            if occupied or self.empty_weight
        ]

    @cached_property
    def _cumulative_weights(self) -> np.ndarray:
        weights = np.array([1 if case.occupied[index] else self.empty_weight for case, index in self._slices])
        sites = np.array([self.sites.index(case.site) for case, _ in self._slices])
        return np.cumsum(weights / np.bincount(sites, weights)[sites])

    def _choose(self, step: int, random: np.random.Generator) -> np.ndarray:
        if self.steps_per_epoch:
            return self._cumulative_weights.searchsorted(
                random.uniform(0, self._cumulative_weights[-1], self.batch_size)
            )
        epoch, position = divmod(step, self.epoch_length)
        order = np.random.default_rng([self.seed, epoch, 1]).permutation(len(self._slices))
        return order.take(np.arange(self.batch_size) + position * self.batch_size, mode="wrap")

    def _load(self, case: CachedCase, index: int, random: np.random.Generator) -> Tensor:
        stack = self.dataset.read(case, index)
        if self.patch is None:
            return stack
        if case.box is None or random.random() < self.anywhere:
            centre = random.uniform(0.1, 0.9, 2) * case.shape[2:]
        else:
            centre = box_centre(case.box) if self.dataset.task.one_piece else random.choice(case.landmarks)
        covered = box_width(case.box) / self.fill if self.fill and case.box else self.patch
        window, structures = Window.around(centre, 2 * covered), self.dataset.task.channels
        image, label = stack[:-structures], window.cut(stack[-structures:], fill=0)
        # A network that always sees black just beyond a tight crop does not know where to stop in a whole photo.
        if self.fill and case.box and random.random() < _EXTENDED_SHARE:
            image = window.cut_with_surroundings(image, case.box)
        else:
            image = window.cut(image, fill=-1)
        return resize(torch.cat([image, label])[None], (2 * self.patch, 2 * self.patch))[0]

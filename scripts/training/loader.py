"""Drawing training batches of slices."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..images.pieces import box_centre, box_width
from ..images.windows import Window, resize
from ..system import ranks
from .slices import CachedCase, SliceDataset

_EXTENDED_SHARE = 0.75


class SliceLoader:
    """Batches of `image` (B, C, H, W), `label` (B, K, H, W) and, per image, `site` and `sagittal`.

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
        centred: the other windows are centred on the structures; otherwise on any point of them.
        flat: the share of images that are replaced by one flat grey, mostly dark, with an empty label.
        sites_per_batch: fill each batch evenly from this many sites, drawn at random. With 1, they take turns.
        partners: add `partner`, for each image one from another site.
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
        centred: bool = False,
        flat: float = 0.0,
        sites_per_batch: int | None = None,
        partners: bool = False,
    ) -> None:
        if batch_size < min(sites_per_batch or 1, 3) or (steps_per_epoch is not None and steps_per_epoch < 1):
            raise InputError(
                "steps_per_epoch must be at least 1, and batch_size at least the sites that a batch needs."
            )
        self.dataset, self.batch_size, self.seed, self.steps_per_epoch = dataset, batch_size, seed, steps_per_epoch
        self.empty_weight, self.patch, self.fill, self.anywhere = empty_weight, patch, fill, anywhere
        self.sites_per_batch, self.partners = sites_per_batch, partners
        self.centred, self.flat = centred, flat
        self.step = 0

    @property
    def epoch_length(self) -> int:
        return self.steps_per_epoch or math.ceil(len(self._slices) / (self.batch_size * ranks.count()))

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        while True:
            self.step += 1
            yield self.batch(self.step - 1)

    def batch(self, step: int) -> dict[str, Tensor]:
        draw = step * ranks.count() + ranks.rank()
        random, structures = np.random.default_rng([self.seed, draw]), self.dataset.task.channels
        chosen = self._choose_by_site(step, random) if self.sites_per_batch else self._choose(draw, random)
        stack, sites = self._stack(chosen, random), self._site_of_slice[chosen]
        for index in np.flatnonzero(random.random(len(stack)) < self.flat) if self.flat else ():
            # The lower of two draws, since air and padding are dark.
            stack[index, :-structures], stack[index, -structures:] = random.uniform(-1.5, 1, 2).min().clip(-1), 0
        batch = {"image": stack[:, :-structures], "label": stack[:, -structures:], "site": torch.from_numpy(sites)}
        batch["sagittal"] = torch.tensor([self._slices[index][0].sagittal for index in chosen])
        if self.partners:
            others = (sites + random.integers(1, len(self.dataset.sites), len(sites))) % len(self.dataset.sites)
            partners = self._stack(self._draw_at(others, random), random)[:, :-structures]
            side = self.patch or partners.shape[-1]
            batch["partner"] = Window.around(np.array(partners.shape[2:]) / 2, side).cut(partners, pad=-1)
        return batch

    def _stack(self, chosen: np.ndarray, random: np.random.Generator) -> Tensor:
        return torch.stack([self._load(*self._slices[index], random) for index in chosen])

    @cached_property
    def _site_of_slice(self) -> np.ndarray:
        positions = {site: position for position, site in enumerate(self.dataset.sites)}
        return np.array([positions[case.site] for case, _ in self._slices])

    def _choose_by_site(self, step: int, random: np.random.Generator) -> np.ndarray:
        count = len(self.dataset.sites)
        sites = [step % count] if self.sites_per_batch == 1 else random.permutation(count)[: self.sites_per_batch]
        return self._draw_at(np.resize(sites, self.batch_size), random)

    def _draw_at(self, sites: np.ndarray, random: np.random.Generator) -> np.ndarray:
        weights = [np.diff(self._cumulative_weights, prepend=0) * (self._site_of_slice == site) for site in sites]
        return np.array([random.choice(len(at_site), p=at_site / at_site.sum()) for at_site in weights])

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
        return np.cumsum(weights / np.bincount(self._site_of_slice, weights)[self._site_of_slice])

    def _choose(self, step: int, random: np.random.Generator) -> np.ndarray:
        if self.steps_per_epoch:
            return self._cumulative_weights.searchsorted(
                random.uniform(0, self._cumulative_weights[-1], self.batch_size)
            )
        epoch, position = divmod(step, self.epoch_length * ranks.count())
        order = np.random.default_rng([self.seed, epoch, 1]).permutation(len(self._slices))
        return order.take(np.arange(self.batch_size) + position * self.batch_size, mode="wrap")

    def _load(self, case: CachedCase, index: int, random: np.random.Generator) -> Tensor:
        stack = self.dataset.read(case, index)
        if self.patch is None:
            return stack
        zoom = self.fill * self.patch / box_width(case.box) if self.fill and case.box else 1.0
        # Shrink before cutting and enlarge after it, so that nothing large is ever made.
        shrink = min(zoom, 1.0)
        stack = resize(stack[None], tuple(max(1, round(length * shrink)) for length in case.shape[2:]))[0]
        if case.box is None or random.random() < self.anywhere:
            centre = random.uniform(0.1, 0.9, 2) * case.shape[2:]
        else:
            centre = box_centre(case.box) if self.centred else random.choice(case.landmarks)
        window, structures = Window.around(centre * shrink, 2 * self.patch * shrink / zoom), self.dataset.task.channels
        image, label = stack[:-structures], window.cut(stack[-structures:], pad=0)
        # A network that sees only smeared borders beyond a tight crop does not know where to stop in a whole photo.
        if self.fill and case.box and random.random() < _EXTENDED_SHARE:
            box = tuple(slice(math.floor(side.start * shrink), math.ceil(side.stop * shrink)) for side in case.box[:2])
            image = window.cut_with_surroundings(image, box)
        else:
            image = window.cut(image, pad=None if self.fill else -1)
        return resize(torch.cat([image, label])[None], (2 * self.patch, 2 * self.patch))[0]

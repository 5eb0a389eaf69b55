"""Preprocessed cases, decoded once."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import torch
from monai.data.dataset import Dataset
from torch import Tensor
from tqdm import tqdm

from ..data.cases import Case, Item
from ..images.pieces import Box, bounding_box
from ..model.plan import Plan
from ..segmenting.model import prepare
from ..system.files import StrPath
from ..transforms.preprocessing import as_float_slices, resize_slices

_LANDMARKS = 256


@dataclass
class CachedCase:
    """Where a case's slices lie in the cache, and where its structures lie in them.

    Attributes:
        shape: (slices, image channels + structures, H, W).
        occupied: for each slice, whether it holds any structure.
        landmarks: a sample of (row, column) points inside the structures.
    """

    site: str
    offset: int
    shape: tuple[int, ...]
    occupied: np.ndarray
    box: Box | None
    landmarks: np.ndarray
    spacing: tuple[float, ...]
    sagittal: bool


class SliceDataset(Dataset):
    """Cases as the network sees them. An item is a whole case: `image` (C, H, W, D) and `label` (K, H, W, D).

    On first use, every case is preprocessed into one nameless memory-mapped file. So data larger than memory
    trains, and a kill leaves no cache behind.

    Args:
        data: items with `image` and `label` paths, and optionally `site`.
        plan: gives the preprocessing, and the task that turns label files into structures.
        cache_dir: where the file lives; by default the system's temporary folder.
    """

    def __init__(self, data: Sequence[Item], plan: Plan, cache_dir: StrPath | None = None) -> None:
        super().__init__(data)
        self.plan, self.task, self.cache_dir = plan, plan.task, cache_dir

    @cached_property
    def sites(self) -> dict[str, int]:
        """Each site's number of cases; a batch's `site` is a position in this."""
        return dict(sorted(Counter(Case.from_item(item).site for item in self.data).items()))

    @property
    def cases(self) -> list[CachedCase]:
        return self._cache[0]

    def read(self, case: CachedCase, slices: int | slice) -> Tensor:
        """Image channels, then soft labels, along the channel axis."""
        stored = self._cache[1][case.offset : case.offset + int(np.prod(case.shape))].reshape(case.shape)
        return torch.from_numpy(np.array(stored[slices])).float()

    def _transform(self, index: int) -> dict[str, Tensor]:
        stack = self.read(self.cases[index], slice(None)).permute(1, 2, 3, 0)
        return {"image": stack[: -self.task.channels], "label": stack[-self.task.channels :]}

    @cached_property
    def _cache(self) -> tuple[list[CachedCase], np.ndarray]:
        with tempfile.TemporaryFile(dir=self.cache_dir and Path(self.cache_dir).expanduser()) as file:
            items = tqdm(self.data, "Preparing", unit="case", leave=False, disable=None)
            cases = [self._store(Case.from_item(item), file) for item in items]
            file.flush()
            return cases, np.asarray(np.memmap(file, np.float16, "r"))

    def _store(self, case: Case, file: IO[bytes]) -> CachedCase:
        scan, slices = prepare(case.source, self.plan)
        image = slices.pixels
        structures = scan.to_slice_order(self.task.to_structures(case.read_mask(scan, self.task)))
        label = resize_slices(as_float_slices(structures), image.shape[1:3])
        stack = torch.cat([image, label]).permute(3, 0, 1, 2).half().numpy()
        offset = file.tell() // stack.itemsize
        file.write(stack.tobytes())
        inside = (label > 0.5).any(dim=0).numpy()
        points = np.argwhere(inside)[:, :2]
        landmarks = points[:: len(points) // _LANDMARKS + 1].copy()
        occupied, box = np.asarray(inside.any(axis=(0, 1))), bounding_box(inside)
        return CachedCase(case.site, offset, stack.shape, occupied, box, landmarks, slices.spacing, slices.sagittal)

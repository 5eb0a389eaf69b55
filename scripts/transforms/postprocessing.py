"""From the network's probabilities to a mask on the input's own grid."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.config.type_definitions import KeysCollection
from monai.transforms.post.dictionary import Invertd
from monai.transforms.transform import MapTransform
from scipy import special
from torch import Tensor

from ..images.pieces import bounding_box, largest_piece
from ..images.scan import Scan
from ..model.task import Task
from .preprocessing import resize_slices

# Probabilities on the input's grid take 256 levels; 128 is the first above one half.
_LEVEL_LOGITS = special.logit((np.arange(256) + 0.5) / 256).astype(np.float32)
_SLAB_VOXELS = 4_000_000


def restore_probability(probability: Tensor, scan: Scan) -> np.ndarray:
    """(K, h, w, D) probabilities as uint8 levels on the scan's own grid and in its stored axis order."""
    *size, depth = scan.slice_shape
    levels = np.empty((len(probability), *scan.shape), np.uint8, order="F")
    in_slice_order = scan.to_slice_order(levels)
    slab = max(1, _SLAB_VOXELS // (size[0] * size[1]))
    for start in range(0, depth, slab):
        resized = resize_slices(probability[..., start : start + slab] * 255, size)
        in_slice_order[..., start : start + slab] = resized.round_().to(torch.uint8).numpy()
    return levels


def mask_from_levels(levels: np.ndarray, task: Task) -> np.ndarray:
    """The (X, Y, Z) uint8 mask for (K, X, Y, Z) probability levels."""
    mask = np.zeros(levels.shape[1:], np.uint8, order="F")
    if box := bounding_box(levels.max(axis=0) > 127):
        inside = levels[(slice(None), *box)]
        labels = task.to_labels(_LEVEL_LOGITS[inside.reshape(len(inside), -1)]).reshape(inside.shape[1:])
        mask[box] = labels * largest_piece(labels > 0) if task.one_piece else labels
    return mask


class RestoreMaskd(Invertd):
    """Resample the probabilities to the input's grid, then decide each voxel's label.

    The entry becomes the uint8 mask. "probability" (uint8 levels) and "result" (the confidence) are added.
    It is an `Invertd` so that MONAI Label's epistemic scoring strips it and sees probabilities.
    """

    def __init__(self, keys: KeysCollection, task: Task) -> None:
        MapTransform.__init__(self, keys)
        self.task = task

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,) = self.keys
        scan, predicted = data["scan"], data[key]
        levels = restore_probability(predicted.as_tensor().cpu(), scan)
        mask = mask_from_levels(levels, self.task)
        confidence = predicted.meta["confidence"] if mask.any() else 0.0
        return {**data, key: mask[None], "probability": levels, "result": {"confidence": confidence}}


class ForMonaiLabeld(MapTransform):
    """Ask MONAI Label's writer for uint8, and for a photo's mask as a plain 2D PNG, which it otherwise spoils."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,) = self.keys
        result = {**data, "result_dtype": data.get("result_dtype") or "uint8"}
        if data["scan"].is_photo:
            # Under epistemic scoring the entry is still a probability per structure.
            result[key] = data[key][0, ..., 0] if "probability" in data else data[key][..., 0]
            result["result_extension"] = data.get("result_extension") or ".png"
        return result

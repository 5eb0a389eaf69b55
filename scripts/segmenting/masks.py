"""From the network's probabilities to a mask on the input's own grid."""

import numpy as np
import torch
from scipy import ndimage, special
from torch import Tensor

from ..images.pieces import bounding_box, largest_pieces
from ..images.scan import Scan
from ..model.plan import Plan
from ..transforms.preprocessing import resize_slices

# Probabilities on the input's grid take 256 levels; 128 is the first above one half.
_LEVEL_LOGITS = special.logit((np.arange(256) + 0.5) / 256).astype(np.float32)
_SLAB_VOXELS = 4_000_000


def smooth_across_slices(probability: Tensor, sigma_slices: float) -> Tensor:
    """Along the first axis."""
    if not sigma_slices or len(probability) == 1:
        return probability
    return torch.from_numpy(ndimage.gaussian_filter1d(probability.numpy(), sigma_slices, axis=0, truncate=3))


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


def mask_from_levels(levels: np.ndarray, plan: Plan) -> np.ndarray:
    """The (X, Y, Z) uint8 mask for (K, X, Y, Z) probability levels."""
    mask = np.zeros(levels.shape[1:], np.uint8, order="F")
    if box := bounding_box(levels.max(axis=0) > 127):
        inside, task, clean_up = levels[(slice(None), *box)].copy(), plan.task, plan.clean_up
        for name, structure in zip(task.structures, inside, strict=True):
            if count := clean_up.pieces_per_structure.get(name):
                found = structure > 127
                structure[found & ~largest_pieces(found, count, corners_connect=True)] = 0
        labels = task.to_labels(_LEVEL_LOGITS[inside.reshape(len(inside), -1)]).reshape(inside.shape[1:])
        if clean_up.pieces:
            labels *= largest_pieces(labels > 0, clean_up.pieces, clean_up.corners_connect)
        mask[box] = labels
    return mask

"""Telling a label from a scan that is only named like one."""

from pathlib import Path
from typing import Any, Literal

import nibabel
import numpy as np

from ..errors import blaming
from ..images import names
from ..images.reading import read_scan

Appearance = Literal["label", "scan", "unclear"]

# Noise keeps a scan from shrinking this much, while a label shrinks more.
_LABEL_COMPRESSION = 50
_MOST_LABEL_VALUES = 8
# The share of pixels that differ from their neighbour. In a label, only those on an outline do.
_MOST_CHANGE_IN_LABEL, _LEAST_CHANGE_IN_SCAN = 0.05, 0.3
_SAMPLED_ROWS = 32


def appearance(file: Path) -> Appearance:
    """What the voxels say. Raises `InputError` if they cannot be read."""
    if names.image_suffix(file) == ".seg.nrrd" or _shrinks_like_a_label(file):
        return "label"
    scan = read_scan(file)
    pixels = scan.to_slice_order(scan.pixels)
    row_step, slice_step = (max(1, length // _SAMPLED_ROWS) for length in pixels.shape[2:])
    rows = np.nan_to_num(pixels[:, :, ::row_step, ::slice_step])
    if len(np.unique(rows)) <= _MOST_LABEL_VALUES:
        return "label"
    change = (rows[:, 1:] != rows[:, :-1]).any(axis=0).mean()
    if change <= _MOST_CHANGE_IN_LABEL:
        return "label"
    return "scan" if change >= _LEAST_CHANGE_IN_SCAN else "unclear"


def _shrinks_like_a_label(file: Path) -> bool:
    """Settles most labels by their header alone."""
    if names.image_suffix(file) not in names.NIFTI_SUFFIXES:
        return False
    with blaming(file):
        image: Any = nibabel.load(file)
        unpacked_bytes = np.prod(image.shape, dtype=float) * image.get_data_dtype().itemsize
        return bool(unpacked_bytes > _LABEL_COMPRESSION * file.stat().st_size)

"""Telling a label from a scan that is only named like one."""

import math
from pathlib import Path
from typing import Any, Literal

import nibabel
import nrrd
import numpy as np
from PIL import Image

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
    with blaming(file):
        return _unpacked_bytes(file) > _LABEL_COMPRESSION * file.stat().st_size


def _unpacked_bytes(file: Path) -> int:
    """At the least. It is 0 for formats that lose detail, or keep their voxels in a second file."""
    suffix = names.image_suffix(file)
    if suffix in names.NIFTI_SUFFIXES:
        image: Any = nibabel.load(file)
        return math.prod(map(int, image.shape)) * int(image.get_data_dtype().itemsize)
    if suffix == ".nrrd":
        return math.prod(map(int, nrrd.read_header(str(file))["sizes"]))
    if suffix == ".png":
        with Image.open(file) as picture:
            return math.prod(picture.size) * len(picture.getbands())
    return 0

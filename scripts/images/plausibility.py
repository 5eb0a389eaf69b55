"""Whether an image can be what a task expects."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import InputError, NotAScanError
from ..model.task import Task
from .names import image_suffix
from .scan import Scan, describe_shape
from .slice_order import slice_order_doubts

_PIXEL_MM, _FIELD_OF_VIEW_MM, _MAX_SLICE_MM = (0.05, 6.0), (30.0, 1000.0), 15.0
_MIN_SIDE_PIXELS = 16
_MAX_LABEL_VALUES = 8
# A whole-body CT has up to about 2,000 slices over 2,000 mm.
_MAX_SLICES, _MAX_LENGTH_MM = 3000, 2500
_MAX_ASPECT = 20
_BLOCKS = 128


def check_image(scan: Scan, task: Task) -> None:
    """Refuse an image that no mask could be right for."""
    if scan.is_photo == task.is_volume:
        found = "photograph" if scan.is_photo else "volume"
        raise NotAScanError(f"it is a {found}, and the {task.name} task takes {task.kind}s")
    if min(scan.slice_shape[:2]) < _MIN_SIDE_PIXELS:
        raise InputError(f"its slices are only {describe_shape(scan.slice_shape[:2])} pixels")
    _check_work(scan, task)
    if _is_blank(scan):
        raise InputError("it is blank: every voxel has the same value")
    if count := _count_if_few_values(scan):
        raise NotAScanError(f"it holds only {count} distinct values, so it is a mask, not an image")
    if task.is_volume and task.check_spacing:
        _check_spacing(scan)


def doubts_about(scan: Scan, task: Task) -> list[str]:
    """Why no result on this image can be trusted, whatever the mask looks like."""
    doubts = list(scan.doubts)
    if task.is_volume and not scan.oriented:
        doubts.append("the header does not say how the patient lies")
    if task.is_volume and task.check_spacing and has_placeholder_spacing(scan):
        doubts.append("the spacing of 1 x 1 x 1 mm looks like a lost header")
    if task.is_volume and task.axial_t2 and scan.plane != "axial":
        doubts.append(f"the scan is {scan.plane}, and the model is for axial ones")
    return doubts + (slice_order_doubts(scan) if task.is_volume else [])


def has_placeholder_spacing(scan: Scan) -> bool:
    """A few wide slices at exactly 1 x 1 x 1 mm: what a conversion that lost the header leaves."""
    return scan.slice_spacing == (1, 1, 1) and min(scan.shape) < 50 and max(scan.shape) >= 128


def _check_work(scan: Scan, task: Task) -> None:
    """A small file can describe a body so long, or a strip so thin, that resampling it takes hours."""
    width, height, count = scan.slice_shape
    field = np.multiply(scan.slice_shape[:2], scan.slice_spacing[:2])
    if (aspect := max(width / height, height / width, field.max() / field.min())) > _MAX_ASPECT:
        raise InputError(
            f"it is a strip of {width} x {height} pixels, {aspect:.0f} times as long as wide, over the limit of "
            f"{_MAX_ASPECT}. Crop it, or correct its header"
        )
    if count > _MAX_SLICES:
        raise InputError(f"it has {count:,} slices, over the limit of {_MAX_SLICES:,}. Crop it to the organ")
    length_mm = count * scan.slice_spacing[2]
    if task.is_volume and task.check_spacing and length_mm > _MAX_LENGTH_MM:
        raise InputError(
            f"its {count} slices of {scan.slice_spacing[2]:g} mm span an implausible {length_mm:,.0f} mm, over the "
            f"limit of {_MAX_LENGTH_MM:,} mm. Correct the spacing in its header"
        )


def _blocks(scan: Scan) -> Iterator[np.ndarray]:
    """The pixels as (channels, count), a little at a time, as a rule can often stop at the first block."""
    for block in np.array_split(scan.pixels, min(_BLOCKS, scan.shape[1]), axis=2):
        yield block.transpose(0, 3, 2, 1).reshape(len(block), -1)


def _is_blank(scan: Scan) -> bool:
    low, high = np.full((2, len(scan.pixels)), np.nan)
    for block in _blocks(scan):
        if block.dtype.kind == "f":
            block = np.where(np.isfinite(block), block, np.nan)
        low, high = np.fmin(low, np.fmin.reduce(block, axis=1)), np.fmax(high, np.fmax.reduce(block, axis=1))
        if (high > low).any():
            return False
    return True


def _count_if_few_values(scan: Scan) -> int:
    """How many distinct values there are, or 0 if they are too many for a mask."""
    values = np.empty(0, scan.pixels.dtype)
    for block in _blocks(scan):
        is_new = np.isfinite(block)
        for value in values:
            is_new &= block != value
        if len(values := np.union1d(values, block[is_new])) > _MAX_LABEL_VALUES:
            return 0
    return len(values)


def _check_spacing(scan: Scan) -> None:
    *pixel_mm, slice_mm = scan.slice_spacing
    field_mm = np.multiply(pixel_mm, scan.slice_shape[:2])
    if not (
        all(_PIXEL_MM[0] <= length <= _PIXEL_MM[1] for length in pixel_mm)
        and all(_FIELD_OF_VIEW_MM[0] <= length <= _FIELD_OF_VIEW_MM[1] for length in field_mm)
        and _PIXEL_MM[0] <= slice_mm <= _MAX_SLICE_MM
    ):
        raise InputError(
            f"its spacing of {describe_shape(scan.slice_spacing)} mm is implausible, giving a field of view of "
            f"{describe_shape(tuple(field_mm))} mm; expected pixels of {_PIXEL_MM[0]:g} to {_PIXEL_MM[1]:g} mm, "
            f"slices up to {_MAX_SLICE_MM:g} mm and a field of {_FIELD_OF_VIEW_MM[0]:g} to {_FIELD_OF_VIEW_MM[1]:g} "
            "mm. Correct its header, or set check_spacing: false in the task"
        )


def refuse_turned_tiff(scan: Scan, source: Path) -> None:
    if scan.exif_orientation != 1 and image_suffix(source).startswith(".tif"):
        raise InputError(
            f"{source}: its orientation tag ({scan.exif_orientation}) turns or mirrors it, and 3D Slicer obeys that "
            "tag only in part, so a mask would not lie on it. Save it as PNG"
        )

"""Whether an image can be what a task expects."""

import numpy as np

from ..errors import InputError, NotAScanError
from ..model.task import Task
from .scan import Scan, describe_shape

_PIXEL_MM, _FIELD_OF_VIEW_MM, _MAX_SLICE_MM = (0.05, 6.0), (30.0, 1000.0), 15.0
_MIN_SIDE_PIXELS = 16
_MAX_LABEL_VALUES = 8


def check_image(scan: Scan, task: Task) -> None:
    """Refuse an image that no mask could be right for."""
    if scan.is_photo == task.is_volume:
        found = "photograph" if scan.is_photo else "volume"
        raise NotAScanError(f"it is a {found}, and the {task.name} task takes {task.kind}s")
    if min(scan.slice_shape[:2]) < _MIN_SIDE_PIXELS:
        raise InputError(f"its slices are only {describe_shape(scan.slice_shape[:2])} pixels")
    step = max(1, min(scan.slice_shape[:2]) // 32)
    sample = scan.to_slice_order(scan.pixels)[:, ::step, ::step]
    if len(np.unique(sample[np.isfinite(sample)])) <= _MAX_LABEL_VALUES:
        values = np.unique(scan.pixels[np.isfinite(scan.pixels)])
        if len(values) <= 1 or (scan.is_photo and (scan.pixels == scan.pixels[:, :1, :1]).all()):
            raise InputError("it is blank: every voxel has the same value")
        if len(values) <= _MAX_LABEL_VALUES:
            raise NotAScanError(f"it holds only {len(values)} distinct values, so it is a mask, not an image")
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
    return doubts


def has_placeholder_spacing(scan: Scan) -> bool:
    """A few wide slices at exactly 1 x 1 x 1 mm: what a conversion that lost the header leaves."""
    return scan.slice_spacing == (1, 1, 1) and min(scan.shape) < 50 and max(scan.shape) >= 128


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
            f"slices up to {_MAX_SLICE_MM:g} mm and a field of {_FIELD_OF_VIEW_MM[0]:g} to {_FIELD_OF_VIEW_MM[1]:g} mm"
        )

"""The grid that a stack of frames forms."""

from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from .frames import Frame

_STEP_TOLERANCE = 0.1
_LAYOUT_TOLERANCE = 1e-3
_SAME_POSITION_MM = 1e-2
# How far a slice may lie to the side of its place in the grid, in pixels.
_MAX_SHIFT_PIXELS = 2


def in_order(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """Sorted by position, where they have one."""
    if not all(frame.is_placed for frame in frames):
        return tuple(frames)
    return tuple(frames[index] for index in np.argsort(_depths(frames), kind="stable"))


def are_parallel(one: Frame, other: Frame) -> bool:
    return all(abs(a - b) <= _LAYOUT_TOLERANCE for a, b in zip(one.directions, other.directions, strict=True))


def count_repeats(frames: Sequence[Frame]) -> int:
    """How many of these parallel frames lie where another one does."""
    return int((np.diff(np.sort(_depths(frames))) < _SAME_POSITION_MM).sum())


def why_no_grid(frames: Sequence[Frame]) -> str:
    if unplaced := [frame for frame in frames if not frame.is_placed]:
        return f"{unplaced[0].file.name} has no position, orientation or pixel spacing; export the series again"
    layouts = np.array([(*frame.directions, *frame.pixel_mm, *frame.size) for frame in frames])
    if not np.allclose(layouts, layouts[0], rtol=0, atol=_LAYOUT_TOLERANCE):
        return "its slices differ in size, spacing or orientation; put the files of one stack in a folder of their own"
    if count_repeats(frames):
        return "several slices share one position, as in a 4D series; give the files of one volume only"
    ordered = in_order(frames)
    lengths = np.linalg.norm(np.diff([frame.position for frame in ordered], axis=0), axis=1)
    if lengths.size and np.ptp(lengths) > _STEP_TOLERANCE * lengths.min():
        widest = int(lengths.argmax())
        return (
            f"a slice is missing: there is a gap of {lengths.max():.1f} mm after slice {widest + 1} "
            f"({ordered[widest].file.name}), where others are {lengths.min():.1f} mm apart; copy or export it again"
        )
    return ""


def affine_lps(frames: Sequence[Frame]) -> np.ndarray:
    """The grid of frames that are in order. Frames that form none are refused."""
    if reason := why_no_grid(frames):
        raise InputError(reason)
    first, affine = frames[0], np.eye(4)
    affine[:3, 0] = np.multiply(first.directions[:3], first.pixel_mm[0])
    affine[:3, 1] = np.multiply(first.directions[3:], first.pixel_mm[1])
    if len(frames) > 1:
        affine[:3, 2] = np.subtract(frames[-1].position, first.position) / (len(frames) - 1)
    else:
        affine[:3, 2] = first.normal * (first.thickness_mm or 1)
    affine[:3, 3] = first.position
    return affine


def doubts_about_grid(frames: Sequence[Frame], affine: np.ndarray) -> list[str]:
    first, doubts = frames[0], []
    indices = np.linalg.solve(affine[:3, :3], (np.array([frame.position for frame in frames]) - first.position).T)
    if (shift := np.abs(indices[:2]).max()) > _MAX_SHIFT_PIXELS:
        doubts.append(f"its slices are not in line: one lies {shift:.0f} pixels to the side of the others")
    # Some scanners give the gap, not the step, as the spacing between slices; it is then less than the thickness.
    step, stated = float(np.linalg.norm(affine[:3, 2])), first.stated_step_mm
    if first.instance.modality == "MR" and 0 < first.thickness_mm <= stated < step / (2 - _STEP_TOLERANCE):
        doubts.append(f"its slices lie {step:.1f} mm apart and its header says {stated:.1f} mm, so some may be missing")
    return doubts


def _depths(frames: Sequence[Frame]) -> np.ndarray:
    return np.array([frame.position for frame in frames]) @ frames[0].normal

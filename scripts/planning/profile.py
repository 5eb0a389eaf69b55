"""What the planner needs to know of the training data: sizes, counts and intensities."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..data.cases import Case
from ..errors import InputError
from ..images.pieces import bounding_box, piece_sizes
from ..images.plausibility import check_image
from ..images.reading import read_scan
from ..images.scan import Scan
from ..model.task import Task

_MOST_CASES, _REMEMBERED_CASES = 24, 1024
_SPECK_SHARE = 0.01  # a piece below this share of its structure is a slip of the pen, and is not counted
_INTENSITY_SAMPLE = 100_000
# Fat and air. No magnitude image holds such values, and a standardised one does not reach them.
_BELOW_WATER_HU = (-1100, -30)


@dataclass(frozen=True)
class Shape:
    """One structure in one case. Lengths lie in the slices' plane: in mm, or as a share of a photograph's longer side.

    Attributes:
        width: the longer side of its box.
        thickness: twice its area over its outline, which is the width of a ring, or the radius of a disc.
        pieces: how many connected pieces it has.
    """

    width: float
    thickness: float
    pieces: int


@dataclass(frozen=True)
class CaseProfile:
    """Lengths are as in `Shape`.

    Attributes:
        pixel: the finer side of a pixel.
        field: the longer side of a slice.
        structures: those that the label holds.
        together: all of them as one shape.
        values_inside: the 0.5th and 99.5th percentile of the intensities within them.
        has_hounsfield_units: it looks like a CT.
    """

    pixel: float
    field: float
    slice_mm: float
    structures: dict[str, Shape]
    together: Shape
    values_inside: tuple[float, float]
    has_hounsfield_units: bool


def profile_cases(cases: Sequence[Case], task: Task) -> list[CaseProfile]:
    """Of a fixed sample of the cases that hold a structure. Faulty ones are left for the data check to report."""
    profiles: list[CaseProfile] = []
    for case in sorted(cases, key=lambda case: zlib.crc32(ascii((case.site, case.name)).encode())):
        if len(profiles) < _MOST_CASES and case.label and not case.fault:
            with suppress(InputError, OSError):
                changed_at = tuple(path.stat().st_mtime_ns for path in (case.image, case.label) if path.exists())
                if profile := _profile_case(case, task.model_dump_json(), changed_at):
                    profiles.append(profile)
    return profiles


@lru_cache(maxsize=_REMEMBERED_CASES)
def _profile_case(case: Case, task_json: str, changed_at: tuple[int, ...]) -> CaseProfile | None:
    """A benchmark plans many runs on the same files."""
    task, scan = Task.model_validate_json(task_json), read_scan(case.source)
    check_image(scan, task)
    return _profile(scan, case.read_mask(scan, task), task)


def _profile(scan: Scan, stored_mask: np.ndarray, task: Task) -> CaseProfile | None:
    mask = scan.to_slice_order(stored_mask[None])[0]
    box = bounding_box(mask > 0)
    if box is None:
        return None
    size = np.array(mask.shape[:2])
    pixel = np.full(2, 1 / size.max()) if scan.is_photo else np.array(scan.slice_spacing[:2])
    mask, image = mask[box], scan.to_slice_order(scan.pixels)[0]
    structures = zip(task.structures, task.to_structures(mask), strict=True)
    low, high = np.nanpercentile(_sample(image[box][mask > 0]), (0.5, 99.5))
    return CaseProfile(
        pixel=float(pixel.min()),
        field=float((size * pixel).max()),
        slice_mm=scan.slice_spacing[2],
        structures={name: _shape(inside, pixel) for name, inside in structures if inside.any()},
        together=_shape(mask > 0, pixel),
        values_inside=(float(low), float(high)),
        has_hounsfield_units=not scan.is_photo and _has_hounsfield_units(_sample(image)),
    )


def _shape(inside: np.ndarray, pixel: np.ndarray) -> Shape:
    box = bounding_box(inside)
    assert box is not None
    padded = np.pad(inside[box], ((1, 1), (1, 1), (0, 0)))
    # The edges of pixels are a staircase, which is 4 / pi times as long as the smooth outline.
    edges = [np.count_nonzero(np.diff(padded, axis=axis)) * pixel[1 - axis] for axis in (0, 1)]
    area, outline = np.count_nonzero(padded) * pixel.prod(), sum(edges) * np.pi / 4
    sizes = piece_sizes(padded)
    width = max((side.stop - side.start) * length for side, length in zip(box[:2], pixel, strict=True))
    return Shape(
        float(width), float(2 * area / outline), int((sizes >= _SPECK_SHARE * sizes.sum()).sum()) or len(sizes)
    )


def _sample(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.flat[:: values.size // _INTENSITY_SAMPLE | 1], np.float32)


def _has_hounsfield_units(sample: np.ndarray) -> bool:
    """One negative value that pads an MR image does not count."""
    below_water = sample[(_BELOW_WATER_HU[0] < sample) & (sample < _BELOW_WATER_HU[1])]
    return below_water.size > 0.01 * sample.size and len(np.unique(below_water)) > 10 and np.nanmax(sample) > 0

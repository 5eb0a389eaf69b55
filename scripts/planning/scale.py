"""How finely the network sees an image, and how much of it at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..model.task import Task
from .profile import CaseProfile

SMALLEST_PATCH, LARGEST_PATCH = 64, 128  # the larger still trains in a quarter of an hour on two cores
_PATCH_STEP = 16
PIXELS_ACROSS, _FEWEST_PIXELS_ACROSS = 10, 3  # of the thinnest structure: as wanted, and at the very least
# The network answers at half its input's resolution, so enlarging by two gives an answer for each of the scan's pixels.
_MOST_ENLARGING = 2
LEAST_MARGIN = 1.1  # the patch's side, in widths of the object
# Round pixel sizes, so that a few more cases seldom change the plan.
_ROUND_SIZES = [size * 10.0**power for power in range(-4, 2) for size in (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8)]


@dataclass(frozen=True)
class Sizes:
    """What is typical of the training cases, in the lengths of `profile.Shape`.

    Attributes:
        width: of all structures together; nine in ten cases are no wider.
        thinnest: the structure of the lowest `thickness`.
    """

    pixel: float
    field: float
    width: float
    thickness: float
    thinnest: str

    @classmethod
    def of(cls, profiles: Sequence[CaseProfile]) -> "Sizes":
        thicknesses = {
            name: float(np.median([one.structures[name].thickness for one in profiles if name in one.structures]))
            for name in sorted({name for one in profiles for name in one.structures})
        }
        thinnest = min(thicknesses, key=thicknesses.__getitem__)
        pixel, field = np.median([(one.pixel, one.field) for one in profiles], axis=0).tolist()
        width = float(np.percentile([one.together.width for one in profiles], 90))
        return cls(pixel, field, width, thicknesses[thinnest], thinnest)


def choose_pixel(sizes: Sizes, task: Task) -> tuple[float, str]:
    """The pixel size, in the lengths of `sizes`, and the reason for it."""
    fitting = LEAST_MARGIN * sizes.width / LARGEST_PATCH
    coarsest = max(sizes.thickness / _FEWEST_PIXELS_ACROSS, sizes.pixel)
    if fitting > coarsest:
        return _rounded_up(coarsest), f"any coarser would lose the thinnest structure ({sizes.thinnest})"
    # A volume's cost grows with its slices, so it is resolved no finer than it needs. A photograph has only one.
    wanted = _round_size_below(sizes.thickness / PIXELS_ACROSS) if task.is_volume else 0.0
    finest = sizes.pixel / _MOST_ENLARGING if task.is_volume else sizes.pixel
    if wanted >= max(fitting, finest):
        return wanted, f"the thinnest structure ({sizes.thinnest}) is then at least {PIXELS_ACROSS} pixels across"
    if finest >= fitting:
        return _rounded_up(finest), "the images themselves hold nothing finer"
    return _rounded_up(fitting), f"the finest at which all structures fit in a patch of {LARGEST_PATCH}"


def choose_patch(sizes: Sizes, pixel: float) -> tuple[int, str]:
    width = sizes.width / pixel
    patch = _PATCH_STEP * math.ceil(LEAST_MARGIN * width / _PATCH_STEP)
    if patch > LARGEST_PATCH:
        return LARGEST_PATCH, f"the largest that trains quickly; the structures span {width:.0f} pixels, and need tiles"
    return max(patch, SMALLEST_PATCH), f"it holds the structures, which span {width:.0f} pixels, with a margin"


def _round_size_below(length: float) -> float:
    return round(max((size for size in _ROUND_SIZES if size <= length), default=0.0), 6)


def _rounded_up(length: float) -> float:
    """To two significant digits."""
    digits = 1 - math.floor(math.log10(length))
    return math.ceil(round(length * 10**digits, 2)) / 10**digits

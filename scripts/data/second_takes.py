"""Telling a copy of a volume from a second take, such as another frame of one cine."""

from itertools import product

import numpy as np
from scipy import ndimage

from ..images.scan import Scan

_FINEST_PIXELS, _COARSEST_PIXELS = 1, 6
# Most of the body keeps still between two takes, so only a close agreement makes a copy.
_COPY_CORRELATION = 0.97


def is_second_take(first: Scan, second: Scan) -> bool:
    """Of two images that look alike: whether they are volumes on one grid that yet differ voxel by voxel.

    The likeness of photographs tells second takes apart by itself.
    """
    if first.is_photo or first.slice_shape != second.slice_shape:
        return False
    mine, theirs = _detail(first), _detail(second)
    mirrored = (theirs[::x, ::y, ::z] for x, y, z in product((1, -1), repeat=3))
    return all(np.corrcoef(mine.ravel(), other.ravel())[0, 1] < _COPY_CORRELATION for other in mirrored)


def _detail(scan: Scan) -> np.ndarray:
    """Without the noise of another encoding, and without the outline of the body."""
    slices = np.nan_to_num(scan.to_slice_order(scan.pixels)[0].astype(np.float32), posinf=0, neginf=0)
    fine, coarse = (ndimage.gaussian_filter(slices, (size, size, 0)) for size in (_FINEST_PIXELS, _COARSEST_PIXELS))
    return fine - coarse

"""Telling a copy from a second take, such as one eye photographed twice or two frames of a cine."""

from itertools import product

import numpy as np
from scipy import ndimage

from ..images.scan import Scan

_SIDE_PIXELS = 96
_EDGE_PERCENTILE = 95
# Most of the body keeps still between the frames of a cine, so volumes must agree more closely.
_COPY_CORRELATION = {"photo": 0.9, "volume": 0.97}


def is_second_take(first: Scan, second: Scan) -> bool:
    """Of two images that look alike: whether they have one device's size, and yet differ pixel by pixel."""
    if first.slice_shape != second.slice_shape:
        return False
    return _correlation(first, second) < _COPY_CORRELATION["photo" if first.is_photo else "volume"]


def _correlation(first: Scan, second: Scan) -> float:
    """The best one, over all ways to mirror the second image."""
    mine, theirs = _detail(first), _detail(second)
    mirrored = (theirs[::x, ::y, ::z] for x, y, z in product((1, -1), repeat=3))
    return max(float(np.corrcoef(mine.ravel(), other.ravel())[0, 1]) for other in mirrored)


def _detail(scan: Scan) -> np.ndarray:
    """Coarse enough to ignore compression, and without the brightness that all such images share."""
    grey = np.nan_to_num(scan.to_slice_order(scan.pixels).mean(axis=0, dtype=np.float32), posinf=0, neginf=0)
    step = max(1.0, min(grey.shape[:2]) / _SIDE_PIXELS)
    small = ndimage.zoom(ndimage.gaussian_filter(grey, (step / 2, step / 2, 0)), (1 / step, 1 / step, 1), order=1)
    detail = small - ndimage.gaussian_filter(small, (2, 2, 0))
    # The edge of a camera's black surround would outweigh all that lies within it.
    limit = np.percentile(np.abs(detail), _EDGE_PERCENTILE) or np.inf
    return np.where(np.abs(detail) < limit, detail, 0) if scan.is_photo else detail

"""Connected pieces of a mask."""

import numpy as np
from scipy import ndimage

Box = tuple[slice, ...]


def largest_pieces(mask: np.ndarray, count: int = 1, corners_connect: bool = False) -> np.ndarray:
    """Only the `count` largest connected pieces. Voxels connect by their faces, unless their corners do too."""
    pieces = _numbered(mask, corners_connect)
    kept = np.argsort(-np.bincount(pieces.ravel())[1:], kind="stable")[:count] + 1
    return np.isin(pieces, kept)


def piece_sizes(mask: np.ndarray) -> np.ndarray:
    """The voxels in each piece. Corners connect, as thin structures in thick slices need."""
    return np.bincount(_numbered(mask, corners_connect=True).ravel())[1:]


def _numbered(mask: np.ndarray, corners_connect: bool) -> np.ndarray:
    return ndimage.label(mask, np.ones([3] * mask.ndim) if corners_connect else None)[0]


def strongest_pieces(strength: np.ndarray, inside: np.ndarray, most: int) -> list[tuple[Box, float]]:
    """The boxes of the connected pieces of `inside` that hold the most `strength`, each with its sum."""
    pieces, _ = ndimage.label(inside)
    boxes, sums = ndimage.find_objects(pieces), np.bincount(pieces[inside], strength[inside])[1:]
    return [(boxes[index], sums[index]) for index in np.argsort(-sums, kind="stable")[:most]]


def bounding_box(mask: np.ndarray) -> Box | None:
    """From the mask's shadow on each axis; `ndimage.find_objects` is many times slower on a large scan."""
    axes = range(mask.ndim)
    shadows = [np.flatnonzero(mask.any(axis=tuple(other for other in axes if other != axis))) for axis in axes]
    return tuple(slice(int(hits[0]), int(hits[-1]) + 1) for hits in shadows) if shadows[0].size else None


def box_centre(box: Box) -> np.ndarray:
    """In plane, in pixel-edge coordinates."""
    return np.array([(side.start + side.stop) / 2 for side in box[:2]])


def box_width(box: Box) -> int:
    """The longer in-plane side."""
    return int(max(side.stop - side.start for side in box[:2]))

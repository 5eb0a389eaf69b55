"""Connected pieces of a mask."""

import numpy as np
from scipy import ndimage

Box = tuple[slice, ...]


def largest_piece(mask: np.ndarray, diagonal: bool = False) -> np.ndarray:
    """Only the largest face-connected piece; with `diagonal`, corners connect too. Empty stays empty."""
    pieces, count = ndimage.label(mask, np.ones([3] * mask.ndim) if diagonal else None)
    return pieces == np.bincount(pieces.ravel())[1:].argmax() + 1 if count else mask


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

"""Putting a label's voxels on its image's grid. Nothing is ever resampled."""

import nibabel
import numpy as np
from nibabel import orientations
from PIL import Image, ImageOps
from PIL.ExifTags import Base

from ...errors import InputError
from ...images.scan import Scan, describe_shape
from .stored import StoredLabel

_GRID_TOLERANCE_VOXELS = 0.1
_FIRST_SIDEWAYS_ORIENTATION = 5  # EXIF's 5 to 8 swap width and height
_EXPORT_AGAIN = "Export it again with the image as its reference"


def place_on_volume(mask: np.ndarray, label: StoredLabel, like: Scan) -> np.ndarray:
    if label.affine is None:
        return _whole_picture(mask, like.shape)
    if label.segments and not mask.any():
        # Slicer saves an empty segmentation as a single voxel, anywhere.
        return np.zeros(like.shape, mask.dtype, order="F")
    # ITK, and so Slicer and ITK-SNAP, may take a NIfTI image's qform where nibabel takes its sform.
    grids = [like.affine] if like.qform is None else [like.affine, like.qform]
    fits = [_fit(mask, label.affine, grid) for grid in grids]
    turned, start, error = min(fits, key=lambda fit: (fit[2] > _GRID_TOLERANCE_VOXELS, np.abs(fit[1]).sum()))
    if error <= _GRID_TOLERANCE_VOXELS and turned.shape == like.shape and not start.any():
        return turned
    on_both = [fit[1] for fit in fits if fit[2] <= _GRID_TOLERANCE_VOXELS]
    if len(on_both) > 1 and turned.shape != like.shape and not np.array_equal(on_both[0], on_both[1]):
        raise InputError(
            "it is cropped, and its image's qform and sform put it in different places. "
            "Export it at the full size of the image"
        )
    has_lost_header = np.array_equal(label.affine, np.eye(4)) and not label.segments
    has_no_place = has_lost_header or not (label.oriented and like.oriented)
    # No tool crops a label to the image's own size: it was moved, or its axes were mixed up.
    is_moved = sorted(turned.shape) == sorted(like.shape) and not label.segments
    if turned.shape != like.shape and (has_no_place or is_moved or error > _GRID_TOLERANCE_VOXELS):
        raise InputError(f"{_sizes(turned.shape, like.shape)}, on another grid. {_EXPORT_AGAIN}")
    if has_no_place or is_moved or error > _GRID_TOLERANCE_VOXELS:
        distance = np.abs(start).max() + error
        raise InputError(f"it lies on another grid than its image, up to {distance:.1f} voxels away. {_EXPORT_AGAIN}")
    return _pasted(turned, start, like.shape)


def drawn_on_by_size(label: StoredLabel, like: Scan) -> str | None:
    """A quarter turn changes a photograph's size, unless it is square, and so tells how a mask lies on it."""
    width, height, _ = like.shape
    if like.exif_orientation < _FIRST_SIDEWAYS_ORIENTATION or width == height:
        return None
    by_size: dict[tuple[int, ...], str] = {(width, height, 1): "shown", (height, width, 1): "stored"}
    return by_size.get(label.shape)


def place_on_photo(mask: np.ndarray, label: StoredLabel, like: Scan, drawn_on: str | None) -> np.ndarray:
    width, height, _ = like.shape
    is_sideways = drawn_on == "stored" and like.exif_orientation >= _FIRST_SIDEWAYS_ORIENTATION
    shape = (height, width, 1) if is_sideways else like.shape
    placed = _whole_picture(mask, shape) if label.affine is None else _slice_as_picture(mask, label, shape)
    return turn_as_shown(placed, like) if drawn_on == "stored" else placed


def turn_as_shown(mask: np.ndarray, like: Scan) -> np.ndarray:
    picture = Image.fromarray(mask[..., 0].T)
    picture.getexif()[Base.Orientation] = like.exif_orientation
    return np.array(ImageOps.exif_transpose(picture)).T[..., None]


def _whole_picture(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if mask.shape != shape:
        raise InputError(f"{_sizes(mask.shape, shape)}. Save it at the size of its image")
    return mask


def _slice_as_picture(mask: np.ndarray, label: StoredLabel, shape: tuple[int, ...]) -> np.ndarray:
    """A viewer lays a photograph's first pixel on the origin, and takes any pixel size from its dots per inch."""
    assert label.affine is not None
    if label.segments and not mask.any():
        return np.zeros(shape, mask.dtype, order="F")
    centre = nibabel.affines.apply_affine(label.affine, (np.array(mask.shape) - 1) / 2)
    pixel_size = np.abs(label.affine[:3, :3]).max(axis=1)
    grid = np.diag([*np.copysign(pixel_size, centre), 1])
    turned, start, error = _fit(mask, label.affine, grid)
    if turned.shape == shape and not start[:2].any():
        return turned
    if label.segments and mask.shape != shape and error <= _GRID_TOLERANCE_VOXELS:
        return _pasted(turned, start, shape)
    return _whole_picture(mask, shape)


def _fit(mask: np.ndarray, affine: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The mask in the grid's axis order, the voxel where it starts, and how far its corners miss the grid."""
    to_grid = np.linalg.inv(grid) @ affine
    order = orientations.io_orientation(to_grid)
    turned = orientations.apply_orientation(mask, order)
    to_grid = to_grid @ orientations.inv_ornt_aff(order, mask.shape)
    corners = np.array(list(np.ndindex(2, 2, 2))) * (np.array(turned.shape) - 1)
    start = np.rint(to_grid[:3, 3]).astype(int)
    return turned, start, float(np.abs(nibabel.affines.apply_affine(to_grid, corners) - corners - start).max())


def _pasted(mask: np.ndarray, start: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    low, high = np.clip(start, 0, shape), np.clip(start + mask.shape, 0, shape)
    if (low == high).any():
        raise InputError("it lies on another grid than its image, wholly outside it. Pair it with its own image")
    inside = mask[tuple(map(slice, low - start, high - start))]
    if outside := np.count_nonzero(mask) - np.count_nonzero(inside):
        raise InputError(
            f"{outside} of its labelled voxels lie outside its image. Pair it with the whole image that it was "
            "drawn on, or crop it too"
        )
    placed = np.zeros(shape, mask.dtype, order="F")
    placed[tuple(map(slice, low, high))] = inside
    return placed


def _sizes(shape: tuple[int, ...], image_shape: tuple[int, ...]) -> str:
    return f"its size is {describe_shape(shape)}, its image's {describe_shape(image_shape)}"

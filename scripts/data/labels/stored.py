"""The values that a label file stores."""

from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

from ...errors import InputError, blaming
from ...images.names import kind_of
from ...images.reading import open_photo, read_scan
from ...images.scan import Scan, describe_shape, reorient

_GRID_TOLERANCE_VOXELS = 0.1


def read_label(path: Path, like: Scan) -> np.ndarray:
    """The stored values of a label file, as (X, Y, Z) in the axis order of the scan that it belongs to."""
    label = _read_picture(path) if kind_of(path) == "photo" else read_scan(path)
    with blaming(path):
        order = nibabel.orientations.ornt_transform(label.orientation, like.orientation)
        values = reorient(label.pixels, order)[0]
        if values.shape != like.shape:
            raise InputError(f"its size is {describe_shape(values.shape)}, its image's {describe_shape(like.shape)}")
        affine = label.affine @ nibabel.orientations.inv_ornt_aff(order, label.shape)
        corners = np.array(list(np.ndindex(2, 2, 2))) * (np.array(like.shape) - 1)
        on_image = nibabel.affines.apply_affine(np.linalg.inv(like.affine) @ affine, corners)
        if (offset := np.abs(on_image - corners).max()) > _GRID_TOLERANCE_VOXELS:
            raise InputError(f"it lies on another grid than its image, up to {offset:.1f} voxels away")
        return values


def _read_picture(path: Path) -> Scan:
    with blaming(path):
        return Scan(_label_values(open_photo(path)).T[None, ..., None], np.eye(4), is_photo=True)


def _label_values(photo: Image.Image) -> np.ndarray:
    if photo.mode.startswith(("I", "F")) or photo.mode == "L":
        return np.asarray(photo)
    red, green, blue = np.moveaxis(np.asarray(photo.convert("RGBA"))[..., :3], 2, 0)
    # A grey palette is a compressed grey mask, whose indices mean nothing.
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red
    if photo.mode == "P":
        return np.asarray(photo)
    raise InputError("it is a colour picture; a label needs grey values or palette indices")

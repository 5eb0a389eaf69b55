"""Masks as 3D Slicer's MONAI Label plugin takes them: numbered by position, and lying where ITK puts the image."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..images.plausibility import refuse_turned_tiff
from ..images.scan import LPS_TO_RAS, Scan
from ..model.task import Task

# The plugin asks for this format, whatever the image's own is.
VIEWER_SUFFIX = ".nrrd"
# Six of EXIF's eight orientations undo themselves. These are the two quarter turns.
_OPPOSITE_TURN = {6: 8, 8: 6}


def label_positions(task: Task) -> dict[str, int]:
    """The plugin sorts the labels by value, and then takes a mask's 1 for the first, its 2 for the second, ..."""
    in_order = sorted(task.label_values, key=task.label_values.__getitem__)
    return {label: position for position, label in enumerate(in_order) if position}


def number_by_position(mask: np.ndarray, task: Task) -> np.ndarray:
    positions = np.zeros(max(task.label_values.values()) + 1, np.uint8)
    for label, position in label_positions(task).items():
        positions[task.label_values[label]] = position
    return positions[mask]


def on_viewer_grid(values: np.ndarray, scan: Scan, source: Path) -> tuple[np.ndarray, np.ndarray]:
    """An (X, Y, Z) array on the grid of `scan`, laid out as ITK loads its file `source`; and the affine there."""
    if scan.exif_orientation != 1:
        refuse_turned_tiff(scan, source)
        # ITK does not obey the EXIF tag.
        picture = Image.fromarray(values[..., 0].T)
        picture.getexif()[ExifTags.Base.Orientation] = _OPPOSITE_TURN.get(scan.exif_orientation, scan.exif_orientation)
        values = np.array(ImageOps.exif_transpose(picture)).T[..., None]
    return values, viewer_affine(scan, source)


def viewer_affine(scan: Scan, source: Path) -> np.ndarray:
    """Only ITK can say: it has its own rules for choosing qform or sform, and sizes pixels by their dots per inch."""
    import SimpleITK  # only MONAI Label's environment is sure to have it

    header = SimpleITK.ImageFileReader()
    header.SetFileName(str(source))
    try:
        header.ReadImageInformation()
    except RuntimeError:
        # Then Slicer cannot open this file either, and the client is another.
        return LPS_TO_RAS if scan.is_photo else scan.affine
    stored_axes = header.GetDimension()
    steps = np.reshape(header.GetDirection(), (stored_axes, stored_axes)) * header.GetSpacing()
    affine, axes = np.eye(4), min(stored_axes, 3)
    affine[:axes, :axes], affine[:axes, 3] = steps[:axes, :axes], header.GetOrigin()[:axes]
    return LPS_TO_RAS @ affine

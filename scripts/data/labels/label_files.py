"""Reading a label file of any format."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ...errors import blaming
from ...images.dicom.opening import is_dicom_file
from ...images.names import NIFTI_SUFFIXES, image_suffix, kind_of
from ...images.reading import read_scan
from ...images.scan import Scan
from .dicom_seg import ImageFrames, read_dicom_seg
from .mask_pictures import read_mask_picture
from .slicer import DATASTORE_FILE, read_slicer_segments, submitted_names
from .stored import StoredLabel, named_segments

_FLOAT_ERROR = 1e-3


def read_label(path: Path, like: Scan, image_frames: ImageFrames) -> StoredLabel:
    """What the file stores. `like` and `image_frames` are the scan that it belongs to, which a DICOM SEG needs."""
    suffix = image_suffix(path)
    with blaming(path):
        if path.is_file() and kind_of(path) == "photo":
            return _with_submitted_names(read_mask_picture(path), path)
        if path.is_file() and not suffix and is_dicom_file(path):
            return read_dicom_seg(path, like, image_frames)
        if path.is_file() and suffix.endswith((".nrrd", ".nhdr")) and (segmented := read_slicer_segments(path)):
            return segmented
    volume = read_scan(path)
    with blaming(path):
        values = _without_scaling_error(volume.pixels[0], path) if suffix in NIFTI_SUFFIXES else volume.pixels[0]
        return _with_submitted_names(StoredLabel(volume.shape, volume.affine, values, oriented=volume.oriented), path)


def _without_scaling_error(values: np.ndarray, path: Path) -> np.ndarray:
    """A writer that spreads 0 to 2 over 256 integers turns 1 into 0.996. That is within half a step of the truth."""
    if values.dtype.kind != "f":
        return values
    image: Any = nibabel.load(path)
    step = abs(float(image.dataobj.slope))
    if image.get_data_dtype().kind == "f" or step >= 1:
        return values
    whole = np.rint(values)
    return np.where(np.abs(values - whole) <= step / 2 + _FLOAT_ERROR, whole, values)


def _with_submitted_names(label: StoredLabel, path: Path) -> StoredLabel:
    if label.values is None or not (names := submitted_names(path, label.values.max())):
        return label
    segments = named_segments(label.values, names, f"its label_info in {DATASTORE_FILE}")
    # Slicer submits volumes, and shows a photograph's pixels as they are stored.
    drawn_on = label.drawn_on if label.affine is None else "stored"
    return StoredLabel(label.shape, label.affine, None, segments, label.oriented, drawn_on)

"""Reading a DICOM series as a scan."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ..scan import LPS_TO_RAS, Scan, describe_shape, refuse_oversize
from .decoding import decode
from .frames import Frame
from .geometry import doubts_about_grid
from .series import DicomSeries

# No image but a blank one compresses this well. Small claims are cheap to try, so they are left to the decoder.
_MAX_VOXELS_PER_BYTE, _SMALL_CLAIM_VOXELS = 200, 2**24


def read_dicom(series: DicomSeries) -> Scan:
    """Any photograph, and any series that forms a grid. Whether a task should skip it is for the caller to ask."""
    series.refuse_if_unreadable()
    frames, first = series.frames, series.frames[0]
    _refuse_large_claims(frames)
    sexes = {frame.instance.sex for frame in frames} - {""}
    regions = {frame.body_region for frame in frames} - {""}
    doubts = []
    if len(sexes) > 1 or len({frame.instance.patient for frame in frames} - {""}) > 1:
        doubts.append("its files name more than one patient; check that they are one scan")
    sex, region = (found.pop() if len(found) == 1 else "" for found in (sexes, regions))
    if series.kind == "photo":
        pixel_mm = (first.pixel_mm[0], first.pixel_mm[1]) if first.pixel_mm else None
        return Scan(_photo(first), np.eye(4), is_photo=True, pixel_mm=pixel_mm, sex=sex, body_region=region)
    affine = series.affine_lps()
    doubts += doubts_about_grid(frames, affine)
    return Scan(_volume(frames), LPS_TO_RAS @ affine, doubts=tuple(doubts), sex=sex, body_region=region)


def _refuse_large_claims(frames: Sequence[Frame]) -> None:
    # A file is decoded whole, even where only some of its frames belong to this stack.
    instances = {frame.instance for frame in frames}
    shape = (*frames[0].size, sum(instance.frame_count for instance in instances))
    refuse_oversize(shape)
    present = sum(instance.pixel_bytes for instance in instances)
    if np.prod(shape) > max(_SMALL_CLAIM_VOXELS, _MAX_VOXELS_PER_BYTE * present):
        raise InputError(
            f"its header gives the size {describe_shape(shape)}, but it holds only {present:,} bytes of compressed "
            "pixels; export it again"
        )


def _photo(frame: Frame) -> np.ndarray:
    pixels = decode(frame.file)[frame.index].T[..., None]
    if frame.rescale != (1, 0) and not frame.is_colour:
        pixels = _rescaled(pixels, frame)
    return np.broadcast_to(pixels, (3, *pixels.shape[1:]))


def _volume(frames: Sequence[Frame]) -> np.ndarray:
    slices_of_file = defaultdict(list)
    for place, frame in enumerate(frames):
        slices_of_file[frame.file].append((place, frame))
    volume = np.empty((len(frames), *frames[0].size[::-1]), np.float32)
    for file, slices in slices_of_file.items():
        stored = decode(file)
        for place, frame in slices:
            volume[place] = _rescaled(stored[frame.index, ..., 0], frame)
    return volume.T[None]


def _rescaled(stored: np.ndarray, frame: Frame) -> np.ndarray:
    slope, intercept = frame.rescale
    # In double precision first, so that values are rounded once.
    return (stored * slope + intercept).astype(np.float32)

"""An image in memory, with its geometry."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from nibabel import orientations

from ..errors import InputError

MAX_VOXELS = 1024 * 1024 * 512
MAX_PHOTO_PIXELS = 80_000_000
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_PLANES = ("sagittal", "coronal", "axial")
# An axis this much coarser than the other two is the one that the scanner stepped along.
_THICK_AXIS_RATIO = 1.25


def refuse_oversize(shape: tuple[int, ...], limit: int = MAX_VOXELS) -> None:
    if np.prod(shape, dtype=float) > limit:
        raise InputError(
            f"its header gives the size {describe_shape(shape)}, over the limit of {limit:,} voxels. Crop or shrink it"
        )


def volume_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """(1, X, Y, Z) for the size in a header, which must be that of one volume within the limit."""
    refuse_oversize(shape)
    if len(shape) < 2 or min(shape) < 1 or any(length > 1 for length in shape[3:]):
        raise InputError(f"its shape is {describe_shape(shape)}; one 3D volume is needed, not a series or channels")
    return (1, *shape, 1)[:4]


def describe_shape(shape: tuple[float, ...]) -> str:
    return " x ".join(f"{length:.5g}" for length in shape)


@dataclass(frozen=True, eq=False)
class Scan:
    """A volume, or a photograph as a volume of one slice.

    The *stored* order is the file's. The *slice* order is the network's: axes point right, anterior and
    superior, except that the acquired (thick) axis comes last.

    Attributes:
        pixels: (channels, X, Y, Z) in stored order; (channels, width, height, 1) for a photo.
        affine: voxel index to RAS millimetres; the identity for a photo.
        header: a NIfTI input's header, whose geometry fields the outputs copy.
        oriented: false if the file does not say which way the patient lies.
        doubts: what the file contradicts itself in, one sentence each. A result on such a scan is never `ok`.
        qform: like `affine`, where a NIfTI header holds a second grid that differs from it.
        exif_orientation: the EXIF tag by which a photo was turned or mirrored on reading; 1 is as stored.
        pixel_mm: a photo's pixel width and height, where its header gives them.
        sex: "male" or "female", where the header says so.
        body_region: one of a task's body regions, where the header names a part that lies in only that one.
        has_deep_colour: a colour photo has more than 8 bits, and holds the further ones as fractions.
    """

    pixels: np.ndarray
    affine: np.ndarray
    is_photo: bool = False
    header: Any = None
    oriented: bool = True
    doubts: tuple[str, ...] = ()
    qform: np.ndarray | None = None
    exif_orientation: int = 1
    pixel_mm: tuple[float, float] | None = None
    sex: str = ""
    body_region: str = ""
    has_deep_colour: bool = False

    def __post_init__(self) -> None:
        if not np.isfinite(self.affine).all() or np.linalg.matrix_rank(self.affine[:3, :3]) < 3:
            raise InputError("its header has no usable geometry: a voxel size is zero or not a number")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[1:]

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @cached_property
    def orientation(self) -> np.ndarray:
        return orientations.io_orientation(self.affine)

    @cached_property
    def _thick_axis(self) -> int:
        """The world axis that slices are stacked along."""
        stored_axis = int(self.spacing.argmax())
        is_thick = self.spacing[stored_axis] > _THICK_AXIS_RATIO * np.median(self.spacing)
        return int(self.orientation[stored_axis, 0]) if is_thick else 2

    @property
    def slice_axis(self) -> int:
        """The stored axis that slices are stacked along."""
        return self.orientation[:, 0].tolist().index(self._thick_axis)

    @property
    def plane(self) -> str:
        return _PLANES[self._thick_axis]

    @property
    def slice_shape(self) -> tuple[int, ...]:
        return self.to_slice_order(self.pixels).shape[1:]

    @property
    def slice_spacing(self) -> tuple[float, ...]:
        spacing = self.spacing[self.orientation[:, 0].argsort()].tolist()
        spacing.append(spacing.pop(self._thick_axis))
        # Headers hold float32, so equal grids differ in the last digits between formats.
        return tuple(round(length, 4) for length in spacing)

    def to_slice_order(self, array: np.ndarray) -> np.ndarray:
        """A view of a (channels, X, Y, Z) array on this scan's grid."""
        return np.moveaxis(reorient(array, self.orientation), self._thick_axis + 1, 3)

    def fingerprint(self) -> str:
        """Equal for copies of one image, whatever their name, format, data type or axis order."""
        pixels = self.to_slice_order(self.pixels)
        step = max(1, min(pixels.shape[1:3]) // 128)
        sample = np.ascontiguousarray(pixels[:, ::step, ::step], dtype=np.float32)
        if self.has_deep_colour:
            # Stored runs know such a photo by its top eight bits.
            sample = np.floor(sample)
        return hashlib.sha256(sample.data).hexdigest()[:16]


def reorient(array: np.ndarray, orientation: np.ndarray) -> np.ndarray:
    """Apply a nibabel orientation to the spatial axes of a channel-first array."""
    return np.moveaxis(orientations.apply_orientation(np.moveaxis(array, 0, 3), orientation), 3, 0)

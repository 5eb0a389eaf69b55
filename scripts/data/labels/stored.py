"""What a label file stores, before a task gives it a meaning."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...errors import InputError

_NO_VOXELS = np.empty(0, np.intp)
_SHOWN_VALUES = 5


@dataclass(frozen=True, eq=False)
class Segment:
    """A region that its file names.

    Attributes:
        value: its value in the file, or its number.
        voxels: indices into the label's grid, flattened in Fortran order. Most of a grid is empty, so this is small.
        position: its place among the file's segments, from 1, where layers make the values repeat.
    """

    name: str
    value: int
    voxels: np.ndarray
    position: int | None = None


@dataclass(frozen=True, eq=False)
class StoredLabel:
    """A label file on its own grid. It holds either bare values or segments.

    Attributes:
        shape: (X, Y, Z).
        affine: voxel index to RAS millimetres; None for a picture.
        oriented: false if the file does not say where it lies.
        drawn_on: "shown" or "stored" if the file tells how a photograph that EXIF turns was outlined.
    """

    shape: tuple[int, ...]
    affine: np.ndarray | None
    values: np.ndarray | None = None
    segments: tuple[Segment, ...] = ()
    oriented: bool = True
    drawn_on: str | None = None


def named_segments(values: np.ndarray, names: Mapping[int, str], named_by: str) -> tuple[Segment, ...]:
    """A segment for each name, empty ones too. Every value but 0 must have a name."""
    flat = values.ravel("F")
    labelled = np.flatnonzero(flat)
    by_value = labelled[np.argsort(flat[labelled], kind="stable")]
    found, starts = np.unique(flat[by_value], return_index=True)
    regions = dict(zip(found.tolist(), np.split(by_value, starts)[1:], strict=True))
    if unnamed := [f"{value:g}" for value in regions if value not in names]:
        raise InputError(
            f"it holds the value {', '.join(unnamed[:_SHOWN_VALUES])}, to which {named_by} gives no name. "
            "Save it again from the labelling tool"
        )
    return tuple(Segment(name, value, regions.get(value, _NO_VOXELS)) for value, name in names.items())

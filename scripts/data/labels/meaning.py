"""A label file as a task's mask, on its image's grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError, blaming
from ...images.scan import Scan
from ...model.task import Task
from ..declarations import declared_for, how_to_declare
from .alignment import drawn_on_by_size, place_on_photo, place_on_volume
from .dicom_seg import ImageFrames
from .label_files import read_label
from .naming import bare_values, paint_segments

_INVERTED_BORDER_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Reading:
    """A mask, with what the data check says about how it was read.

    Attributes:
        notes: what the user should know, such as the segments that were left out.
        doubt: why it cannot be taken for the truth as it is, or "".
    """

    mask: np.ndarray
    notes: list[str]
    doubt: str


def interpret_label(path: Path, scan: Scan, task: Task, image_frames: ImageFrames = list) -> Reading:
    label, declared = read_label(path, scan, image_frames), declared_for(path)
    with blaming(path):
        known = task.labels_by_name(declared.other_names)
        values, notes = bare_values(label, known), list[str]()
        if values is None:
            painted, notes = paint_segments(label, task, known)
        masks = [painted] if values is None else task.readings(values)
        drawn_on = drawn_on_by_size(label, scan) or label.drawn_on or declared.masks_drawn_on
        placed = [
            place_on_photo(mask, label, scan, drawn_on) if scan.is_photo else place_on_volume(mask, label, scan)
            for mask in masks
        ]
        mask = placed[0] if values is None else _only_upright(placed, scan)
    if not (label.segments or scan.is_photo) and sorted(label.shape) != sorted(scan.shape):
        notes.append("Placed a label of another size than its image by its header")
    may_be_turned = scan.exif_orientation != 1 and drawn_on is None and mask.any()
    return Reading(mask, notes, _exif_doubt(scan) if may_be_turned else "")


def _exif_doubt(scan: Scan) -> str:
    return (
        f"an EXIF tag (orientation {scan.exif_orientation}) turns or mirrors its photograph, and some labelling tools "
        "obey that tag while others do not. If the mask fits the photograph as a viewer shows it, "
        f'{how_to_declare("masks_drawn_on: shown")}; if it fits the unturned pixels, write "masks_drawn_on: stored"'
    )


def _only_upright(readings: list[np.ndarray], scan: Scan) -> np.ndarray:
    shares = [_foreground_share_of_border(mask, scan) for mask in readings]
    upright = [mask for mask, share in zip(readings, shares, strict=True) if share <= _INVERTED_BORDER_SHARE]
    if not upright:
        raise InputError(
            f"it reads inverted: {min(shares):.0%} of its border would be foreground. "
            "Give the file's own label table under other_encodings in the task file"
        )
    if len(upright) > 1:
        raise InputError(
            "its values fit several of the task's label tables, which give them different meanings. "
            "Convert the label files to one table"
        )
    return upright[0]


def _foreground_share_of_border(mask: np.ndarray, scan: Scan) -> float:
    slices = scan.to_slice_order(mask[None])[0]
    return float((np.concatenate([slices[0], slices[-1], slices[:, 0], slices[:, -1]]) > 0).mean())

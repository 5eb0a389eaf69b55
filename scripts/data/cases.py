"""A labelled case, as configs and datalists pass it around."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..images.names import stem
from ..images.scan import Scan
from ..model.provenance import UNNAMED_SITE
from ..model.task import Task
from .labels.stored import read_label

PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_INVERTED_BORDER_SHARE = 0.6
Item = Mapping[str, Any]


@dataclass(frozen=True)
class Case:
    """An image and its label file.

    Attributes:
        part: "train", "validation" or "test" where the data set says so, else "".
        fault: why the files do not make a pair, for the data check to report.
    """

    site: str
    name: str
    image: Path
    label: Path | None
    part: str = ""
    fault: str = ""

    @classmethod
    def from_item(cls, item: Item) -> "Case":
        """From a MONAI data item; `image` and `label` are enough."""
        image, label = Path(item["image"]), item.get("label")
        site, name = str(item.get("site", UNNAMED_SITE)), str(item.get("name", stem(image)))
        return cls(site, name, image, Path(label) if label else None, item.get("part", ""), item.get("fault", ""))

    def as_item(self) -> dict[str, Any]:
        return dict(vars(self))

    def read_mask(self, scan: Scan, task: Task) -> np.ndarray:
        assert self.label is not None, "the data check refuses a case without a label"
        return read_mask(self.label, scan, task)


def read_mask(path: Path, scan: Scan, task: Task) -> np.ndarray:
    """A label file as the task's mask values, on the scan's grid."""
    stored = read_label(path, scan)
    with blaming(path):
        readings = task.readings(stored)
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

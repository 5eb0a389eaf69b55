"""A labelled case, as configs and datalists pass it around."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..images.dicom.frames import Frame
from ..images.dicom.series import DicomSeries, find_series, only_series
from ..images.names import image_suffix, stem
from ..images.reading import Source
from ..images.scan import Scan
from ..model.provenance import UNNAMED_SITE
from ..model.task import Task
from .labels.meaning import Reading, interpret_label

PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
Item = Mapping[str, Any]


@dataclass(frozen=True)
class Case:
    """An image and its label file.

    Attributes:
        part: "train", "validation" or "test" where the data set says so, else "".
        fault: why the files do not make a pair, for the data check to report.
        layout: how the data set was understood, for the data check to print.
        patient: what it shares with its patient's other scans, which the split keeps together; or "".
    """

    site: str
    name: str
    image: Path
    label: Path | None
    part: str = ""
    fault: str = ""
    layout: str = field(default="", compare=False)
    patient: str = field(default="", compare=False)

    @classmethod
    def from_item(cls, item: Item) -> "Case":
        """From a MONAI data item; `image` and `label` are enough."""
        image, label = Path(item["image"]), item.get("label")
        site, name = str(item.get("site", UNNAMED_SITE)), str(item.get("name", stem(image)))
        optional = {key: item.get(key, "") for key in ("part", "fault", "layout", "patient")}
        return cls(site, name, image, Path(label) if label else None, **optional)

    def as_item(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def source(self) -> Source:
        """What to give `read_scan`. One of several DICOM series in a folder has a path that is not on the disk."""
        if self.image.exists() or image_suffix(self.image):
            return self.image
        # The path may name a stack below a series, and both are made up.
        folder = next((parent for parent in self.image.parents[:2] if parent.is_dir()), None)
        series, _ = find_series(file for file in sorted(folder.glob("[!.]*") if folder else ()) if file.is_file())
        return next((one for one in series if one.path == self.image), self.image)

    def read_label(self, scan: Scan, task: Task) -> Reading:
        assert self.label is not None, "the data check refuses a case without a label"
        return interpret_label(self.label, scan, task, self._dicom_frames)

    def read_mask(self, scan: Scan, task: Task) -> np.ndarray:
        return self.read_label(scan, task).mask

    def _dicom_frames(self) -> Sequence[Frame]:
        source = self.source
        if isinstance(source, DicomSeries):
            return source.frames
        return () if image_suffix(source) else only_series(source).frames


def read_mask(path: Path, scan: Scan, task: Task) -> np.ndarray:
    """A label file as the task's mask values, on the scan's grid."""
    return interpret_label(path, scan, task).mask

"""Checking a label when it is submitted, while its author can still mend it."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from monailabel.datastore.local import LocalDatastore
from monailabel.interfaces.datastore import DefaultLabelTag

from ..data.labels.slicer import DATASTORE_FILE
from ..errors import InputError
from ..images.names import kind_of
from ..images.plausibility import refuse_turned_tiff
from ..images.reading import read_scan
from ..model.task import Task
from ..system.files import write_json
from ..training.serving import inspect_each
from .replies import UNCERTAIN_SEGMENT


class CheckedDatastore(LocalDatastore):
    """Refuses a label that could not be trained on, and then keeps the image's earlier one."""

    def __init__(self, task: Task, app_folder: Path, **options: Any) -> None:
        self.task, self.app_folder = task, app_folder
        super().__init__(**options)

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> Any:
        image = self.get_image_uri(image_id)
        is_for_training = image and label_tag == DefaultLabelTag.FINAL
        if is_for_training and (problems := self._problems(Path(image), Path(label_filename), label_info or {})):
            raise InputError(f"The label of {image_id} was not saved: {'. '.join(problems)}.")
        return super().save_label(image_id, label_filename, label_tag, label_info)

    def _problems(self, image: Path, upload: Path, info: dict[str, Any]) -> list[str]:
        """The label's own. A fault of the image is no reason to lose a person's work."""
        _, suffix = self._to_id(upload.name)
        if kind_of(image) == "photo" and kind_of(upload) != "photo":
            refuse_turned_tiff(read_scan(image), image)
        # A label's names are read from the datastore around it, so it gets one to itself. That lies below the
        # studies, whose declarations hold for it.
        with tempfile.TemporaryDirectory(dir=self.app_folder, prefix=".") as folder:
            label = Path(folder, "labels", "final", f"upload{suffix}")
            label.parent.mkdir(parents=True)
            shutil.copyfile(upload, label)
            entry = {"labels": {"final": {"ext": suffix, "info": info}}}
            write_json(Path(folder, DATASTORE_FILE), {"objects": {"upload": entry}})
            (finding,) = inspect_each([{"image": image, "label": label}], self.task)
        problems = [one.removeprefix(f"{label}: ") for one in finding.problems if one.startswith(f"{label}: ")]
        # In Slicer's export each voxel has one value, so that segment takes voxels away from the structures.
        if any(UNCERTAIN_SEGMENT in remark for remark in (*finding.notes, *problems)):
            return [f"the segment '{UNCERTAIN_SEGMENT}' covers part of it. Remove that segment"]
        return problems

"""What a client can ask about one image: its mask, where the model is unsure, and why it needs review."""

import json
import tempfile
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import SimpleITK
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from ..bundle.viewer_grid import VIEWER_SUFFIX, label_positions, number_by_position, on_viewer_grid
from ..images.names import ITK_SUFFIXES, image_suffix
from ..images.scan import LPS_TO_RAS
from ..images.writing import encode_map, encode_mask, output_suffix
from ..segmenting.segmentation import Segmentation, as_fraction
from .served_model import ServedModel

UNCERTAIN_SEGMENT = "uncertain (remove before submitting)"
# Half a bit of entropy: a probability between 0.11 and 0.89.
_UNCERTAIN_BITS = 0.5
_MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
# A file for the client, and the value that each name has in it.
_Reply = tuple[Path, dict[str, int]]


class _ImageTask(InferTask):
    def __init__(self, model: ServedModel, labels: dict[str, int], description: str) -> None:
        # Slicer lists no model of the type "others".
        super().__init__(InferType.SEGMENTATION, labels, 3 if model.current().task.is_volume else 2, description)
        self.model = model

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        found = self.model.segment(Path(request["image"]))
        file, names = self._reply(found, request)
        summary = {"confidence": found.confidence, "review": found.review_reasons, **found.measurements}
        return str(file), {**summary, "label_names": names}

    def _reply(self, found: Segmentation, request: dict[str, Any]) -> _Reply:
        raise NotImplementedError


class MaskTask(_ImageTask):
    """The mask of `dgseg predict`; for Slicer, with its labels numbered by position."""

    def __init__(self, model: ServedModel) -> None:
        task = model.current().task
        super().__init__(model, label_positions(task), f"Segments {task.name}")

    def _reply(self, found: Segmentation, request: dict[str, Any]) -> _Reply:
        if request.get("result_extension") == VIEWER_SUFFIX:
            return _itk_file(number_by_position(found.mask, found.task), found, request, self.labels), self.labels
        values = {label: value for label, value in found.task.label_values.items() if value}
        if _itk_suffix(request):
            return _itk_file(found.mask, found, request), values
        return _new_file(output_suffix(found.task.kind), encode_mask(found.mask, found.scan)), values


class UncertaintyTask(_ImageTask):
    """The uncertainty map of `dgseg predict`; for Slicer, which shows only segments, the region where it is high."""

    def __init__(self, model: ServedModel) -> None:
        super().__init__(model, {UNCERTAIN_SEGMENT: 1}, "Marks where the model is unsure")

    def _reply(self, found: Segmentation, request: dict[str, Any]) -> _Reply:
        if not _itk_suffix(request):
            return _new_file(output_suffix(found.task.kind), encode_map(found.uncertainty_levels, found.scan)), {}
        bits = as_fraction(found.uncertainty_levels)
        if request.get("result_dtype") == "uint8":
            return _itk_file((bits > _UNCERTAIN_BITS).astype(np.uint8), found, request, self.labels), self.labels
        return _itk_file(bits, found, request), {}


class ReviewTask(_ImageTask):
    """The verdict as the caption of a point in the middle of the image. A point list is the only text Slicer takes."""

    def __init__(self, model: ServedModel) -> None:
        super().__init__(model, {}, "Writes the confidence and the reasons for review on the image")

    def _reply(self, found: Segmentation, request: dict[str, Any]) -> _Reply:
        mask, affine = on_viewer_grid(found.mask, found.scan, Path(request["image"]))
        middle = nibabel.affines.apply_affine(LPS_TO_RAS @ affine, np.array(mask.shape) // 2)
        caption = "\n".join([f"Confidence {found.confidence:.2f}", *(found.review_reasons or ["no reason for review"])])
        points = {
            "type": "Fiducial",
            "coordinateSystem": "LPS",
            "locked": True,
            "controlPoints": [{"label": caption, "position": middle.tolist()}],
            "display": {"pointLabelsVisibility": True, "sliceProjection": True},
        }
        return _new_file(".mrk.json", json.dumps({"@schema": _MARKUPS_SCHEMA, "markups": [points]}).encode()), {}


def _itk_suffix(request: dict[str, Any]) -> str:
    """The format of the reply, if it is one that ITK writes for us; by default it is the image's."""
    suffix = request.get("result_extension") or image_suffix(Path(request["image"]))
    return suffix if suffix in ITK_SUFFIXES else ""


def _itk_file(
    values: np.ndarray, found: Segmentation, request: dict[str, Any], names: dict[str, int] | None = None
) -> Path:
    values, affine = on_viewer_grid(values, found.scan, Path(request["image"]))
    image, to_lps = SimpleITK.GetImageFromArray(values.T), LPS_TO_RAS @ affine
    spacing = nibabel.affines.voxel_sizes(to_lps)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(to_lps[:3, 3].tolist())
    # With its names in the header, the file means the same if it comes back without a `label_info`.
    for index, (name, value) in enumerate((names or {}).items()):
        for field, text in {"Name": name, "LabelValue": str(value), "Layer": "0"}.items():
            image.SetMetaData(f"Segment{index}_{field}", text)
    file = _new_file(_itk_suffix(request))
    SimpleITK.WriteImage(image, file, useCompression=True)
    return file


def _new_file(suffix: str, content: bytes = b"") -> Path:
    """MONAI Label deletes it after sending."""
    with tempfile.NamedTemporaryFile(suffix=suffix, delete=False) as file:
        file.write(content)
    return Path(file.name)

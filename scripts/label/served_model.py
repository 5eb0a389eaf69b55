"""The model that a server holds."""

import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import HTTPException
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from monailabel.transform.writer import write_itk

from ..errors import InputError
from ..images.names import NIFTI_SUFFIXES, image_suffix
from ..images.writing import encode_map, encode_mask, output_suffix
from ..segmenting.ensemble import Ensemble
from ..segmenting.segmentation import Segmentation, as_fraction


class ServedModel:
    """Loads the bundle again whenever a training, in any process, has replaced its weights."""

    def __init__(self, bundle: Path) -> None:
        self.bundle, self._lock = bundle, threading.Lock()
        self._loaded: tuple[int, Ensemble] | None = None

    def current(self) -> Ensemble:
        with self._lock:
            written = (self.bundle / "models" / "model.pt").stat().st_mtime_ns
            if self._loaded is None or self._loaded[0] != written:
                self._loaded = written, Ensemble.load(self.bundle)
            return self._loaded[1]


class SegmentTask(InferTask):
    """Returns the mask of `dgseg predict`, or its uncertainty map, with the confidence."""

    def __init__(self, model: ServedModel, uncertainty: bool = False) -> None:
        task = model.current().task
        labels = {label: value for label, value in task.label_values.items() if value}
        super().__init__(
            type=InferType.OTHERS if uncertainty else InferType.SEGMENTATION,
            labels={} if uncertainty else labels,
            dimension=3 if task.is_volume else 2,
            description=f"Where the {task.name} model is unsure, 0 to 1" if uncertainty else f"Segments {task.name}",
        )
        self.model, self.uncertainty = model, uncertainty

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        source = Path(request["image"])
        try:
            found = self.model.current()(source)
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        suffix = request.get("result_extension") or image_suffix(source)
        if found.scan.is_photo or suffix in (*NIFTI_SUFFIXES, ""):
            suffix = output_suffix(found.task.kind)
        with tempfile.NamedTemporaryFile(suffix=suffix, delete=False) as file:
            self._write(found, Path(file.name))
        summary = {"confidence": found.confidence, "review": found.review_reasons, **found.measurements}
        return file.name, {**summary, "label_names": self.labels}

    def _write(self, found: Segmentation, path: Path) -> None:
        if path.name.endswith(output_suffix(found.task.kind)):
            encode, values = (encode_map, found.uncertainty_levels) if self.uncertainty else (encode_mask, found.mask)
            path.write_bytes(encode(values, found.scan))
        else:
            values = as_fraction(found.uncertainty_levels) if self.uncertainty else found.mask
            write_itk(np.asarray(values), str(path), found.scan.affine, values.dtype, compress=True)

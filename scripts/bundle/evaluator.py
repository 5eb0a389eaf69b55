"""The `evaluator` that MONAI expects of an inference config."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monai.data.dataset import Dataset
from monai.engines.evaluator import SupervisedEvaluator

from ..batch.runner import run_batch
from ..errors import InputError
from ..segmenting.choice import ModelChoice
from ..segmenting.model import Segmenter
from ..settings.reading import Config
from ..system.files import StrPath


class BatchInference(SupervisedEvaluator):
    def __init__(
        self,
        dataset: Dataset,
        output_dir: StrPath,
        segmenter: Segmenter,
        config: Config,
        model: StrPath | Sequence[StrPath] | None = None,
        probabilities: bool = False,
        dicom_seg: bool = False,
        val_handlers: Sequence[Any] = (),
    ) -> None:
        super().__init__(segmenter.device, [0], segmenter.network, val_handlers=val_handlers, decollate=False)  # type: ignore[arg-type]
        self.inputs: Any = dataset.data
        self.output_dir, self.models = Path(output_dir).expanduser(), ModelChoice(segmenter, model, config)
        self.probabilities, self.dicom_seg = probabilities, dicom_seg

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Any]:
        if not self.inputs:
            raise InputError("Give the folder of images with --dataset_dir.")
        run_batch(self.inputs, self.output_dir, self.models, self.probabilities, self.dicom_seg)
        return {}

"""The app: segment, choose the least confident image, fine-tune, and again."""

import threading
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.datastore import Datastore
from monailabel.tasks.activelearning.random import Random
from monailabel.tasks.train.bundle import BundleTrainTask

from ..version import __version__
from .launch import MODEL_FOLDER
from .selection import ConfidenceScoring, LeastConfident
from .served_model import SegmentTask, ServedModel

_STRATEGY = "least_confident"


class FineTuneTask(BundleTrainTask):
    """MONAI Label's own bundle training, with defaults that suit a few new labels."""

    _DEFAULTS = (("max_epochs", 6), ("val_split", 0.0))

    def config(self) -> dict[str, Any]:
        offered = super().config()
        return {"device": offered["device"], **dict(self._DEFAULTS)}

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> Any:
        return super().__call__({**dict(self._DEFAULTS), **request, "pretrained": True, "multi_gpu": False}, datastore)


class DgsegApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.model = ServedModel(Path(app_dir) / MODEL_FOLDER)
        self.task_name, self.confidence = self.model.current().task.name, ConfidenceScoring(self.model)
        super().__init__(app_dir, studies, conf, "dgseg", "Segmentation with pixel-wise uncertainty", __version__)

    def init_infers(self) -> dict[str, Any]:
        return {
            self.task_name: SegmentTask(self.model),
            f"{self.task_name}_uncertainty": SegmentTask(self.model, uncertainty=True),
        }

    def init_trainers(self) -> dict[str, Any]:
        return {self.task_name: FineTuneTask(str(self.model.bundle), self.conf)}

    def init_scoring_methods(self) -> dict[str, Any]:
        return {"confidence": self.confidence}

    def init_strategies(self) -> dict[str, Any]:
        return {_STRATEGY: LeastConfident(self.confidence), "random": Random()}

    def next_sample(self, request: dict[str, Any]) -> Any:
        return super().next_sample({**request, "strategy": request.get("strategy") or _STRATEGY})

    def on_init_complete(self) -> None:
        super().on_init_complete()
        # So that the first request for a sample need not wait for every image.
        threading.Thread(target=self.confidence, args=({}, self.datastore()), daemon=True).start()

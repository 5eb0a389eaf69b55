"""The app: segment, choose the least confident image, fine-tune, and again."""

import threading
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.datastore import Datastore
from monailabel.interfaces.tasks.train import TrainTask
from monailabel.tasks.activelearning.random import Random
from monailabel.utils.others.generic import device_list, name_to_device

from ..training.serving import fine_tune_served
from ..version import __version__
from .launch import MODEL_FOLDER
from .selection import ConfidenceScoring, LeastConfident
from .served_model import SegmentTask, ServedModel

_STRATEGY = "least_confident"


class FineTuneTask(TrainTask):
    """Fine-tunes the served model on all submitted labels, with defaults that suit a few new ones."""

    _DEFAULT_EPOCHS = 6

    def __init__(self, bundle: Path) -> None:
        super().__init__("Fine-tunes the served model on all submitted labels")
        self.bundle = bundle

    def config(self) -> dict[str, Any]:
        return {"device": device_list(), "max_epochs": self._DEFAULT_EPOCHS, "val_split": 0.0}

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> Any:
        items = [{"image": item["image"], "label": item["label"]} for item in datastore.datalist()]
        trained = len(items) - int(len(items) * max(0.0, float(request.get("val_split", 0))))
        options = {
            "epochs": request.get("max_epochs", self._DEFAULT_EPOCHS),
            "device": name_to_device(request.get("device", "cuda")),
        }
        return {"run": fine_tune_served(self.bundle, items[:trained], items[trained:], options).name}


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
        return {self.task_name: FineTuneTask(self.model.bundle)}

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

"""The app: segment, choose the least confident image, fine-tune, and again."""

import threading
from pathlib import Path
from typing import Any

from monailabel.config import settings
from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.datastore import Datastore
from monailabel.interfaces.tasks.train import TrainTask
from monailabel.tasks.activelearning.random import Random
from monailabel.utils.others.generic import device_list, name_to_device

from ..errors import InputError
from ..training.serving import fine_tune_served, inspect_each, usable_findings
from ..version import __version__
from .launch import MODEL_FOLDER
from .replies import MaskTask, ReviewTask, UncertaintyTask
from .selection import ConfidenceScoring, LeastConfident
from .served_model import ServedModel
from .submissions import CheckedDatastore

_STRATEGY = "least_confident"


class FineTuneTask(TrainTask):
    """Fine-tunes the served model on all submitted labels, with defaults that suit a few new ones."""

    _DEFAULT_EPOCHS = 6

    def __init__(self, model: ServedModel) -> None:
        super().__init__("Fine-tunes the served model on all submitted labels")
        self.model = model

    def config(self) -> dict[str, Any]:
        return {"device": device_list(), "max_epochs": self._DEFAULT_EPOCHS, "val_split": 0.0}

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> Any:
        items = datastore.datalist()
        trained = len(items) - int(len(items) * max(0.0, float(request.get("val_split") or 0)))
        options = {
            "epochs": request.get("max_epochs") or self._DEFAULT_EPOCHS,
            "device": name_to_device(request.get("device", "cuda")),
        }
        with self.model.in_use:
            return {"run": fine_tune_served(self.model.bundle, items[:trained], items[trained:], options).name}


class DgsegApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.model = ServedModel(Path(app_dir) / MODEL_FOLDER)
        self.task, self.confidence = self.model.current().task, ConfidenceScoring(self.model)
        self._problems_shown: set[str] = set()
        super().__init__(app_dir, studies, conf, "dgseg", "Segmentation with pixel-wise uncertainty", __version__)

    def init_datastore(self) -> Datastore:
        return CheckedDatastore(
            self.task,
            Path(self.app_dir),
            datastore_path=self.studies,
            extensions=settings.MONAI_LABEL_DATASTORE_FILE_EXT,
            auto_reload=settings.MONAI_LABEL_DATASTORE_AUTO_RELOAD,
            read_only=settings.MONAI_LABEL_DATASTORE_READ_ONLY,
        )

    def init_infers(self) -> dict[str, Any]:
        return {
            self.task.name: MaskTask(self.model),
            f"{self.task.name}_uncertainty": UncertaintyTask(self.model),
            f"{self.task.name}_review": ReviewTask(self.model),
        }

    def init_trainers(self) -> dict[str, Any]:
        return {self.task.name: FineTuneTask(self.model)}

    def init_scoring_methods(self) -> dict[str, Any]:
        return {"confidence": self.confidence}

    def init_strategies(self) -> dict[str, Any]:
        return {_STRATEGY: LeastConfident(self.confidence), "random": Random()}

    def next_sample(self, request: dict[str, Any]) -> Any:
        return super().next_sample({**request, "strategy": request.get("strategy") or _STRATEGY})

    def check_before_training(self) -> None:
        """Refuse once for the cases that will be left out: Slicer shows a message only if a request fails."""
        findings = inspect_each(self.datastore().datalist(), self.task)
        usable_findings(findings, self.task)
        problems = {problem for finding in findings for problem in finding.problems}
        if unseen := sorted(problems - self._problems_shown):
            self._problems_shown |= problems
            raise InputError(f"{'. '.join(unseen)}. To train on the other cases, press Train again.")

    def on_init_complete(self) -> None:
        super().on_init_complete()
        # So that the first request for a sample need not wait for every image.
        threading.Thread(target=self.confidence, args=({}, self.datastore()), daemon=True).start()

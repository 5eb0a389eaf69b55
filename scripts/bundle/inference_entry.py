"""What `python -m monai.bundle run inference` and `run evaluation` lead to."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from monai.engines.evaluator import SupervisedEvaluator

from ..batch.predict import predict
from ..errors import InputError, require_extra
from ..evaluation.evaluate import evaluate
from ..evaluation.summary import Row
from ..model.folder import PLAN_FILE, has_shipped_models
from ..model.plan import PLAN_OPTIONS
from ..settings.merging import Entries, config_file, merged_config
from ..settings.overlays import task_in
from ..system.config_files import Config, read_config
from ..system.files import as_paths
from ..system.hardware import INFERENCE_BLOCK
from .workflow import as_a_command, locate_bundle, running_config

# MONAI's own tools read these. `predict` takes all that they say from the plan.
_MODEL_ENTRIES = ("plan", "network_def", "preprocessing", "inferer", "postprocessing")


class PredictEvaluator(SupervisedEvaluator):
    """The `evaluator` that MONAI expects of an inference config. Its one iteration is a call of `predict`."""

    def __init__(self, val_handlers: Sequence[Any] = ()) -> None:
        super().__init__(torch.device("cpu"), [None], torch.nn.Identity(), val_handlers=val_handlers, decollate=False)  # type: ignore[arg-type]

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Any]:
        with as_a_command(INFERENCE_BLOCK):
            _predict(running_config("inference")[0])
        return {}


def _predict(config: Config) -> None:
    if "tracking_uri" in config:
        require_extra("Tracking", "mlflow", "mlflow")
    entries = Entries(config)
    root = Path(entries["bundle_root"])
    stored = merged_config([read_config(config_file("inference", Path(locate_bundle())))])
    for key in (key for key in _MODEL_ENTRIES if config[key] != stored.get(key, config[key])):
        raise InputError(f"{key} is no option: the model is what its {PLAN_FILE} says. Edit a copy of that.")
    inputs = [*as_paths(entries["dataset_dir"] or []), *(item["image"] for item in entries["dataset::data"])]
    if not inputs:
        raise InputError("Give the folder of images with --dataset_dir.")
    predict(
        inputs,
        entries["output_dir"],
        entries["model"] or (None if has_shipped_models(root) else root),
        device=None if config["device"] == stored["device"] else entries["device"],
        **{key: entries[key] for key in ("probabilities", "dicom_seg", "series", "weights")},
        **{key: entries[key] for key in PLAN_OPTIONS if config.get(key) is not None},
    )


def run_evaluation() -> list[Row]:
    with as_a_command(INFERENCE_BLOCK):
        config, _ = running_config("evaluate")
        task = None if config["task"] is None else task_in(config["task"], "The task")
        entries = Entries(config, task=task)
        arguments = ("dataset_dir", "task", "model", "predictions", "site", "protocol", "output_dir", "device")
        return evaluate(**{key: entries[key] for key in arguments})

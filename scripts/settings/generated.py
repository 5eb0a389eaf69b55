"""Turning trained weights into a bundle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from torch import Tensor

from ..model.folder import HOME, config_file
from ..model.provenance import PROVENANCE_FILE, Provenance
from ..model.task import Task
from ..networks.weights import save_weights
from ..system.files import write_bytes, write_json
from .reading import Config, plain, read_config, with_dependencies, with_package

# Together with all that they refer to, these entries of a training config define a model.
MODEL_KEYS = ("task", "network_def", "preprocessing", "inferer", "postprocessing")
_SHIPPED_ONLY = ("eval_metrics", "data_source", "fundus_data_format")


def write_bundle(root: Path, config: Config, task: Task, weights: Mapping[str, Tensor], provenance: Provenance) -> None:
    """The inference config comes last: a folder that has it holds a whole model."""
    save_weights(weights, root / "models" / "model.pt")
    provenance.write_beside(root / "models" / "model.pt")
    write_json(root / "configs" / "metadata.json", describe(task))
    write_bytes(root / "configs" / "logging.conf", (HOME / "configs" / "logging.conf").read_bytes())
    training = plain(config)
    inference = with_package(read_config(config_file("inference")), "dgseg") | with_dependencies(training, MODEL_KEYS)
    for name, content in (("train", training), ("inference", inference)):
        text = yaml.safe_dump(content, sort_keys=False, allow_unicode=False, width=120)
        write_bytes(root / "configs" / f"{name}.yaml", text.encode())


def describe(task: Task) -> dict[str, Any]:
    """The bundle metadata of a model for `task`."""
    metadata: dict[str, Any] = json.loads((HOME / "configs" / "metadata.json").read_bytes())
    for key in _SHIPPED_ONLY:
        metadata.pop(key, None)
    structures = " and ".join(task.structures)
    metadata |= {
        "task": f"{task.name} segmentation",
        "description": f"Segments {structures} in {task.kind}s, with pixel-wise uncertainty.",
        "network_data_format": data_format(task),
    }
    return metadata


def data_format(task: Task) -> dict[str, Any]:
    shared = {
        "type": "image",
        "dtype": "float32",
        "spatial_shape": ["32*n", "32*n", "*"][: 3 if task.is_volume else 2],
        "is_patch_data": False,
    }
    channels = ("slice below", "slice", "slice above") if task.is_volume else ("red", "green", "blue")
    image = {"format": "magnitude" if task.is_volume else "RGB", "num_channels": 3, "value_range": [-1, 1]}
    logits = {"format": "segmentation", "num_channels": task.channels, "value_range": []}
    # MONAI Label reads the output's channel_def as the mask's values.
    labels = {str(value): label for label, value in task.label_values.items()}
    return {
        "inputs": {"image": {**shared, **image, "channel_def": {str(n): name for n, name in enumerate(channels)}}},
        "outputs": {"pred": {**shared, **logits, "channel_def": labels, "logit_channels": list(task.structures)}},
    }


def publish_weights(run: Path, served: Path) -> None:
    """Replace served weights with a run's, keeping the previous ones under `models/previous/<run>/`."""
    replacements = {served.with_name(PROVENANCE_FILE): PROVENANCE_FILE, served: "model.pt"}
    for target in replacements:
        write_bytes(served.parent / "previous" / run.name / target.name, target.read_bytes())
    for target, name in replacements.items():
        write_bytes(target, (run / "models" / name).read_bytes())

"""A model's `metadata.json`, as MONAI's bundle specification asks for it."""

import json
from typing import Any

from ..model.folder import HOME
from ..model.task import Task
from ..system.config_files import SYNTAX_SIGNS

# Only these entries of the project's own file hold for every model. The others describe the shipped ones.
_ABOUT_THE_CODE = (
    *("schema", "version", "changelog", "monai_version", "pytorch_version", "numpy_version"),
    *("required_packages_version", "supported_apps", "intended_use", "references"),
)


def describe(task: Task) -> dict[str, Any]:
    project = json.loads((HOME / "configs" / "metadata.json").read_bytes())
    return {
        **{key: project[key] for key in _ABOUT_THE_CODE},
        "name": _without_signs(task.name),
        "task": f"{_without_signs(task.name)} segmentation",
        "description": f"Segments {' and '.join(task.structures)} in {task.kind}s, with pixel-wise uncertainty.",
        "authors": "Not stated",
        "copyright": "Not stated",
        "network_data_format": data_format(task),
    }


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
    labels = {str(value): _without_signs(label) for label, value in task.label_values.items()}
    structures = [_without_signs(name) for name in task.structures]
    return {
        "inputs": {"image": {**shared, **image, "channel_def": {str(n): name for n, name in enumerate(channels)}}},
        "outputs": {"pred": {**shared, **logits, "channel_def": labels, "logit_channels": structures}},
    }


def _without_signs(name: str) -> str:
    """MONAI parses the metadata as part of a config, so no text there may start like an expression."""
    return name.lstrip("".join(SYNTAX_SIGNS))

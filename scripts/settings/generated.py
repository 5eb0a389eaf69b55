"""The configs that a run or an export carries for MONAI's own tools. dgseg itself opens a model by its plan."""

from pathlib import Path

import yaml

from ..model.folder import HOME
from ..model.plan import Plan
from ..system.config_files import Config, read_config
from ..system.files import write_bytes, write_json
from .merging import config_file, with_package
from .overlays import network_entry

_MODEL_PARTS = {"preprocessing", "patch", "search", "views", "clean_up", "precision"}


def model_parts(plan: Plan) -> Config:
    """What makes the planner give this plan's masks again, as arguments of a training config's `plan`."""
    return plan.model_dump(mode="json", include=_MODEL_PARTS)


def write_configs(root: Path, plan: Plan, training: Config, metadata: Config, suffix: str) -> None:
    """`training` is the config to carry. `suffix` is ".yaml", or ".json" for `monai.bundle.load`."""
    network_def = network_entry(plan.network)
    configs = {
        "inference": {**read_config(config_file("inference")), "network_def": network_def},
        "train": {
            **training,
            # A task's names are the user's text, so they stay in plan.json, where MONAI does not evaluate them.
            "task": {"_target_": "scripts.stored_task", "folder": "@bundle_root"},
            "plan": {**training["plan"], **model_parts(plan)},
            "network_def": network_def,
        },
        "multi_gpu_train": read_config(config_file("multi_gpu_train")),
    }
    for name, config in configs.items():
        path, content = root / "configs" / f"{name}{suffix}", with_package(config, "dgseg")
        if suffix == ".json":
            write_json(path, content)
        else:
            write_bytes(path, yaml.safe_dump(content, sort_keys=False, width=120).encode())
    write_json(root / "configs" / "metadata.json", metadata)
    write_bytes(root / "configs" / "logging.conf", (HOME / "configs" / "logging.conf").read_bytes())

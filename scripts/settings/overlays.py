"""Overlays that come from a user's task file, or from the model that is fine-tuned."""

from pathlib import Path

from ..errors import InputError, nearest
from ..model.folder import config_file, find_model, overlay_file
from ..model.task import Task
from ..system.files import StrPath
from .generated import MODEL_KEYS
from .merging import merged_config
from .reading import Config, read_config, with_dependencies


def training_layers(
    task: str | None, recipe: str | None, method: str | None, init: StrPath | None = None
) -> list[Path | Config]:
    """train.yaml, then the overlays in the order in which they win."""
    layers: list[Path | Config] = [config_file("train")]
    layers += [inherited_from(init)] if init else []
    layers += [task_overlay(task)] if task else []
    return layers + [overlay_file(axis, name) for axis, name in (("recipe", recipe), ("method", method)) if name]


def task_overlay(name: str) -> Config:
    """A shipped task or a task file; `_target_` may be left out of the file."""
    path = overlay_file("task", name)
    overlay = read_config(path)
    task = overlay.get("task")
    if not isinstance(task, dict) or not {"name", "labels"} <= task.keys():
        raise InputError(f"{path} needs a 'task:' entry with 'name:' and 'labels:' indented below it.")
    fields = list(Task.model_fields)
    for key in task.keys() - {*fields, "_target_"}:
        raise InputError(f"{path}: a task has no '{key}'.{nearest(str(key), fields)}")
    return {**overlay, "task": {"_target_": "scripts.Task", **task}}


def load_task(name: str) -> Task:
    return Task.read({key: value for key, value in task_overlay(name)["task"].items() if key != "_target_"}, name)


def inherited_from(model: StrPath) -> Config:
    """The task, network and preprocessing that a model's weights were made for."""
    inherited = with_dependencies(merged_config(find_model(model).configs("inference")), MODEL_KEYS)
    return {key: value for key, value in inherited.items() if key != "precision"}

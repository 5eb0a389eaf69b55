"""The files that are laid over `train.yaml`: a task, a recipe and a method."""

from pathlib import Path

from ..errors import InputError, nearest
from ..model.folder import HOME
from ..model.plan import Network
from ..model.task import Task
from ..system.config_files import Config, read_config
from ..system.files import StrPath
from .literal import refuse_programs


def overlay_file(axis: str, name: StrPath) -> Path:
    """One of `configs/<axis>s/`, or the user's own file."""
    known, text = {path.stem: path for path in sorted((HOME / "configs" / f"{axis}s").glob("*.yaml"))}, str(name)
    if text.lower() in known:
        return known[text.lower()]
    if not Path(name).expanduser().is_file():
        raise InputError(f"The {axis} '{name}' is no file, and not one of: {', '.join(known)}.{nearest(text, known)}")
    return Path(name).expanduser()


def read_task_file(name: StrPath) -> tuple[Task, Config]:
    """A shipped task or a task file, and the training options that it sets. Nothing in it is evaluated."""
    path = overlay_file("task", name)
    content = read_config(path)
    refuse_programs(content, path)
    entry = content.pop("task", None)
    if not isinstance(entry, dict) or not {"name", "labels"} <= entry.keys():
        raise InputError(f"{path} needs a 'task:' entry with 'name:' and 'labels:' indented below it.")
    return task_in(entry, path), content


def load_task(name: StrPath) -> Task:
    return read_task_file(name)[0]


def task_in(entry: Config, source: object) -> Task:
    return Task.read({key: value for key, value in entry.items() if key != "_target_"}, source)


def task_entry(task: Task) -> Config:
    return {"_target_": "scripts.Task", **task.model_dump(mode="json", exclude_unset=True)}


def network_entry(network: Network) -> Config:
    return {"_target_": network.name, **network.arguments}

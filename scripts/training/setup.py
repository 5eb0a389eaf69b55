"""From what the user asked for to a plan, and the config that declares how it is trained."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..data.cases import Case
from ..errors import InputError
from ..model.folder import HOME, ModelFolder, find_model
from ..model.plan import PLAN_OPTIONS, Plan
from ..model.task import Task
from ..networks.building import INPUT_CHANNELS, describe_network
from ..planning.planner import make_plan
from ..planning.profile import profile_cases
from ..settings.guard import TRACKING_KEYS, as_meant, refuse_unknown_options
from ..settings.literal import as_config_text
from ..settings.merging import Entries, config_file, is_component, merged_config, with_package
from ..settings.overlays import network_entry, overlay_file, read_task_file, task_entry, task_in
from ..system.config_files import Config, leaves, read_config
from ..system.files import StrPath
from .run_record import RunRecord, plan_settings

# They say where and under whose eyes a run happens, not what it computes. The data is compared by its content.
_PLACE_KEYS = {
    *("bundle_root", "dataset_dir", "output_dir", "device", "holdout", "checkpoint_steps", "checkpoint_seconds"),
    *("training", "run", *TRACKING_KEYS),
}
_TRACKING_HANDLER = "MLFlowHandler"


@dataclass(frozen=True)
class Setup:
    """A training, settled but not yet built.

    Attributes:
        config: `train.yaml` with its overlays and options, checked.
        start: the model that is fine-tuned, if any.
    """

    config: Config
    plan: Plan
    start: ModelFolder | None

    @cached_property
    def entries(self) -> Entries:
        config = self.config | _plan_references(_defaults())
        return Entries(config, task=self.plan.task, plan=self.plan, bundle_root=_bundle_root(self.config))

    def stored_config(self) -> Config:
        """The config as a run keeps it: without what was added for this one invocation."""
        kept = {key: value for key, value in self.config.items() if key not in TRACKING_KEYS}
        stored: Config = with_package(json.loads(json.dumps(kept, default=str)), "dgseg")
        for section in (stored["train"], stored["validate"]):
            section["handlers"] = [one for one in section["handlers"] if not is_component(one, _TRACKING_HANDLER)]
        return stored | {"bundle_root": with_package(_defaults()["bundle_root"], "dgseg")}

    def settings(self) -> Config:
        """Every value that decides the weights, by its id. Two trainings on the same data are equal if these are."""
        planned = {key: self.entries[key] for key in _plan_references(_defaults())}
        computing = {
            key: value
            for key, value in self.stored_config().items()
            if key not in _PLACE_KEYS | {"task", "network_def"}
        }
        # Which of them were set matters too: a run that continues takes the others from its own record.
        given = {
            f"{key}::given": True
            for key, reference in _plan_references(_defaults()).items()
            if computing[key] != reference
        }
        return dict(leaves(plan_settings(self.plan))) | dict(leaves(computing | planned)) | given


def set_up(
    texts: Mapping[str, StrPath | None],
    task: StrPath | Task | None = None,
    recipe: StrPath | Config | None = None,
    method: StrPath | None = None,
    options: Config | None = None,
    afresh: bool = False,
) -> Setup:
    """Lay the task, the recipe, the method and the options over `train.yaml`, in that order, and plan.

    Args:
        texts: the entries that are paths or names, such as `dataset_dir`; None leaves one as it is.
        afresh: plan from the data even if the output folder holds a run, which otherwise keeps its plan.
    """
    defaults = _defaults()
    layers = [_task_layer(task), _overlay("recipe", recipe), _overlay("method", method), options or {}]
    layers.append({key: as_config_text(text) for key, text in texts.items() if text is not None})
    config = _checked([defaults, *layers], defaults)
    init = Entries(config, task=None)["init"]
    start = None if init is None else find_model(init)
    if start is not None:
        network_def = network_entry(start.plan.network)
        if "out_channels" in network_def:
            network_def["out_channels"] = defaults["network_def"]["out_channels"]
        inherited = {"task": task_entry(start.plan.task), "network_def": network_def}
        config = _checked([defaults, inherited, *layers], defaults)
    return Setup(config, _plan(config, defaults, start, afresh), start)


def _defaults() -> Config:
    return merged_config([read_config(config_file("train"))])


def _plan_references(defaults: Config) -> Config:
    """The entries that refer to the plan, unless an option sets them."""
    return {key: defaults[key] for key in PLAN_OPTIONS if key in defaults}


def _task_layer(task: StrPath | Task | None) -> Config:
    if task is None:
        return {}
    found, options = (task, {}) if isinstance(task, Task) else read_task_file(task)
    return {"task": task_entry(found), **options}


def _overlay(axis: str, given: StrPath | Config | None) -> Config:
    if given is None or isinstance(given, dict):
        return given or {}
    return read_config(overlay_file(axis, given))


def _checked(layers: list[Config], defaults: Config) -> Config:
    config = merged_config(layers)
    refuse_unknown_options(config, defaults)
    return as_meant(config, defaults)


def _plan(config: Config, defaults: Config, start: ModelFolder | None, afresh: bool) -> Plan:
    task = _task(config)
    # Options may be expressions, and may refer to what the planner would choose without them.
    draft = Entries(config, task=task)

    def arguments(key: str) -> Config:
        return {name: draft[f"{key}::{name}"] for name in config[key] if not name.startswith("_")}

    if not isinstance(config["network_def"], dict) or "_target_" not in config["network_def"]:
        raise InputError("network_def needs a _target_ that names the network's class, and its arguments.")
    start_root, start_plan = (start.root, start.plan) if start else (None, None)
    network = describe_network(str(config["network_def"]["_target_"]), arguments("network_def"), start_root)
    for argument, needed in (("in_channels", INPUT_CHANNELS), ("out_channels", task.channels)):
        if network.arguments.get(argument, needed) != needed:
            raise InputError(f"network_def's {argument} is {network.arguments[argument]}; this task needs {needed}.")
    chosen = {key: draft[key] for key, reference in _plan_references(defaults).items() if config[key] != reference}
    begun = None if afresh else RunRecord.begun_in(Path(draft["output_dir"]).expanduser())
    # A run keeps the plan that it began with, whatever today's rules would choose.
    if begun and (begun.plan.task.kind, begun.plan.task.structures) == (task.kind, task.structures):
        return begun.plan.with_parts({"task": task, "network": network}).with_options(chosen)
    profiles = profile_cases([Case.from_item(item) for item in draft["train::dataset::data"]], task)
    return make_plan(**arguments("plan"), network=network, profiles=profiles, start=start_plan, options=chosen)


def _task(config: Config) -> Task:
    entry = config["task"]
    if not isinstance(entry, dict):
        raise InputError("task needs 'name:' and 'labels:' entries. For a shipped task, add configs/tasks/NAME.yaml.")
    if str(entry.get("_target_", "scripts.Task")).endswith(".Task"):
        return task_in(entry, "The task")
    # A run's own config reads its task from the plan. Options may still change that task's fields.
    fields = {key: value for key, value in entry.items() if key in Task.model_fields}
    reader = {key: value for key, value in entry.items() if key not in fields}
    stored: Task = Entries(config | {"task": reader}, bundle_root=_bundle_root(config))["task"]
    return stored.changed(**fields)


def _bundle_root(config: Config) -> str:
    return config["bundle_root"] if isinstance(config["bundle_root"], str) else as_config_text(HOME)

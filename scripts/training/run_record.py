"""`run.json`: which training a folder holds, so that only the same one continues there."""

from pathlib import Path
from typing import Any, Self

from ..model.folder import RUN_MARKER
from ..model.format_1 import literal_settings, plan_from_config
from ..model.plan import Plan
from ..model.schema import Schema
from ..settings.generated import model_parts
from ..settings.overlays import network_entry
from ..system.config_files import Config, is_syntax, leaves
from ..system.files import read_record, write_record

FORMAT_VERSION = 2
CHECKPOINT_FILE = "checkpoint.pt"
# Entries of a version-1 config that wired its code together, or said where it ran. Its plan stands for the model's.
_NOT_CARRIED_OVER = (
    *("options", "bundle_root", "network", "run_folder", "split", "initialize", "training", "run", "validate"),
    *("train::handlers", "train::dataset", "task", "network_def", "preprocessing", "inferer", "postprocessing"),
    *("pixel_mm", "fill"),
)


class RunRecord(Schema):
    """What is trained, on what, and how far it got.

    Attributes:
        settings: every value that decides the weights, by its id.
        lists_every_setting: false for a run of release 0.1.0, whose settings were partly code.
        split: for each of "train", "validation" and "test", the cases with a digest of their content.
        versions: of the packages, and the precision that the hardware led to.
        encoder: what identifies the pretrained file that the encoder started from.
    """

    plan: Plan
    settings: dict[str, Any]
    lists_every_setting: bool = True
    split: dict[str, list[dict[str, str]]]
    versions: dict[str, str]
    encoder: dict[str, str] = {}
    finished: bool = False

    @classmethod
    def of(cls, folder: Path) -> Self:
        path = folder / RUN_MARKER
        fields = read_record(path, newest=FORMAT_VERSION, keep_version=True)
        if fields.pop("format_version") == 1 and "settings" in fields:
            plan = plan_from_config(fields["settings"], path)
            fields |= {
                "plan": plan,
                "settings": _migrated(fields["settings"], plan, path),
                "lists_every_setting": False,
            }
        return cls.read(fields, path)

    @classmethod
    def begun_in(cls, folder: Path) -> Self | None:
        """None unless the folder holds a run with something to lose: a checkpoint, or its finished model."""
        record = cls.of(folder) if (folder / RUN_MARKER).exists() else None
        return record if record and (record.finished or (folder / CHECKPOINT_FILE).exists()) else None

    def write(self, folder: Path, **changes: Any) -> None:
        write_record(folder / RUN_MARKER, self.model_dump(mode="json") | changes, version=FORMAT_VERSION)

    def changed_settings(self, now: Config) -> list[str]:
        """The options in which `now` is another training."""
        shared = self.settings.keys() & now.keys()
        changed = {name for name in shared if self.settings[name] != now[name]}
        if self.lists_every_setting:
            changed |= self.settings.keys() ^ now.keys()
        else:
            # What was a number then may refer to the plan now, which has taken that number over.
            changed = {name for name in changed if not is_syntax(now[name])}
        options = {name.split("::")[0] for name in changed}
        # An option that the plan takes up changes the plan too.
        return sorted(options - {"plan"} or options)


def plan_settings(plan: Plan) -> Config:
    return {
        "task": plan.task.model_dump(mode="json"),
        "network_def": network_entry(plan.network),
        "plan": model_parts(plan) | ({"training": plan.training.model_dump(mode="json")} if plan.training else {}),
    }


def _migrated(config: Config, plan: Plan, source: Path) -> Config:
    dropped = tuple(f"{name}::" for name in _NOT_CARRIED_OVER)
    kept = {
        name: value for name, value in literal_settings(config, source).items() if not f"{name}::".startswith(dropped)
    }
    # A task has more keys now, and the old one says nothing of those.
    task = plan.task.model_dump(mode="json", exclude_unset=True)
    return kept | dict(leaves(plan_settings(plan) | {"task": task}))

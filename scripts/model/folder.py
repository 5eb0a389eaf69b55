"""Where a model's plan, weights and provenance lie."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..errors import InputError, nearest
from ..system.config_files import read_config
from ..system.files import StrPath
from .format_1 import plan_from_config
from .plan import Plan
from .provenance import Provenance

PACKAGE_DIR = Path(__file__).resolve().parents[1]
# A wheel keeps configs and models inside the package; a checkout or an export keeps them beside it.
HOME = PACKAGE_DIR if (PACKAGE_DIR / "configs").is_dir() else PACKAGE_DIR.parent
PLAN_FILE, WEIGHTS_FILE, RUN_MARKER = "plan.json", "models/model.pt", "run.json"
DEFAULT_MODELS = {"volume": "prostate", "photo": "fundus"}
# MONAI wants the bundle's own weights directly in models/, so only further models have a folder there.
_SHIPPED = {"prostate": HOME / "models", "fundus": HOME / "models" / "fundus"}
# In a run or an export; in a clone of the project; and as release 0.1.0 stored it.
_PLAN_PLACES = (PLAN_FILE, f"models/{PLAN_FILE}", "configs/inference.json", "configs/inference.yaml")


@dataclass(frozen=True)
class ModelFolder:
    """The files of a stored model. Reading them evaluates nothing."""

    root: Path
    plan_file: Path
    weights: Path

    @cached_property
    def plan(self) -> Plan:
        if self.plan_file.name == PLAN_FILE:
            return Plan.load(self.plan_file)
        config = read_config(self.plan_file)
        if "plan" in config:
            raise InputError(f"{self.root} has no {PLAN_FILE}. Copy the model's whole folder.")
        return plan_from_config(config, self.plan_file)

    @cached_property
    def provenance(self) -> Provenance:
        provenance = Provenance.of(self.weights)
        if provenance.task != self.plan.task.name:
            raise InputError(f"{self.weights} segments {provenance.task}, but its plan is for {self.plan.task.name}.")
        return provenance

    def with_weights(self, weights: StrPath) -> "ModelFolder":
        return replace(self, weights=Path(weights).expanduser())


def has_shipped_models(root: Path) -> bool:
    return root.resolve() == HOME and all((folder / PLAN_FILE).exists() for folder in _SHIPPED.values())


def is_model_folder(path: Path) -> bool:
    return (path / WEIGHTS_FILE).exists() and _plan_file(path) is not None


def find_model(name: StrPath) -> ModelFolder:
    """A shipped model by name; or a run or an exported bundle, by its folder or its `models/model.pt`."""
    text, path = os.fspath(name), Path(name).expanduser().absolute()
    if text in _SHIPPED:
        if is_model_folder(path):
            raise InputError(f"'{text}' is a shipped model and also a model here. Write ./{text} for the one here.")
        if not has_shipped_models(HOME):
            raise InputError(f"This exported bundle holds only its own model. For '{text}', install dgseg.")
        return ModelFolder(HOME, _SHIPPED[text] / PLAN_FILE, _SHIPPED[text] / "model.pt")
    is_weights = path.is_file() and path.parent.name == "models"
    root = path.parents[1] if is_weights else path
    if plan_file := _plan_file(root):
        return ModelFolder(root, plan_file, path if is_weights else root / WEIGHTS_FILE)
    if (root / RUN_MARKER).exists():
        raise InputError(f"The run in {root} has not finished. Repeat its training command to continue it.")
    raise InputError(f"'{text}' is no run or bundle folder, and not {' or '.join(_SHIPPED)}.{nearest(text, _SHIPPED)}")


def _plan_file(root: Path) -> Path | None:
    return next((root / place for place in _PLAN_PLACES if (root / place).is_file()), None)

"""Fine-tuning a model that a MONAI Label server holds."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import InputError
from ..model.folder import PLAN_FILE, ModelFolder, find_model
from ..model.provenance import PROVENANCE_FILE
from ..settings.literal import as_config_text
from ..system import ranks
from ..system.config_files import Config
from ..system.files import StrPath, write_bytes
from .train import train

Items = Sequence[Mapping[str, StrPath]]


def fine_tune_served(served: StrPath, training: Items, validation: Items, recipe: Config) -> Path:
    """Train a new run below the served model's folder, starting from that model, and then replace it. Returns the run.

    Items have `image` and `label` paths. The model before stays in `models/previous/<run>/`.
    """
    if not training:
        raise InputError("There is no labelled case to train on. Submit a label first.")
    model = find_model(served)
    runs = model.root / "runs"
    runs.mkdir(exist_ok=True)
    folder = ranks.on_first(lambda: tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=runs))
    cases = {
        f"{section}::dataset::data": [{key: as_config_text(path) for key, path in item.items()} for item in items]
        for section, items in (("train", training), ("validate", validation))
    }
    run = train(None, folder, init=served, recipe={**recipe, **cases, "dataset_dir": None, "holdout": None})
    if ranks.rank() == 0:
        _replace(model, find_model(run))
    return run


def _replace(served: ModelFolder, trained: ModelFolder) -> None:
    """The weights come last, as a server loads the model again when they change."""
    previous = served.weights.parent / "previous" / trained.root.name
    for file in (served.weights, served.weights.with_name(PROVENANCE_FILE)):
        write_bytes(previous / file.name, file.read_bytes())
    served.plan.save(previous / PLAN_FILE)
    trained.plan.save(served.plan_file if served.plan_file.name == PLAN_FILE else served.root / PLAN_FILE)
    trained.provenance.write_beside(served.weights)
    write_bytes(served.weights, trained.weights.read_bytes())

"""Training a model: what every interface calls."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..errors import require_extra
from ..model.task import Task
from ..settings.merging import unwrapped_errors
from ..system import ranks
from ..system.config_files import Config
from ..system.files import StrPath
from ..system.hardware import choose_device
from ..system.randomness import seeded
from .run_folder import RunFolder
from .setup import Setup, set_up


def train(
    data: StrPath | None,
    output: StrPath | None,
    *,
    holdout: str | None = None,
    task: StrPath | Task | None = None,
    recipe: StrPath | Config | None = None,
    method: StrPath | None = None,
    init: StrPath | None = None,
    **options: Any,
) -> Path:
    """Train a model, or continue a stopped run, and score the cases that it did not train on. Returns the run.

    Args:
        data: a folder that holds one folder per site, or a JSON datalist.
        output: the run's folder. It must be new, empty, or this very run.
        holdout: a site to leave out, and to score at the end.
        task: "prostate" (the default), "fundus", or a task file.
        recipe: "paper", or an overlay of `train.yaml`, as a file or a mapping. An overlay is code.
        method: one of `configs/methods`, or such a file.
        init: a model to fine-tune. It brings its own task, network and preprocessing.
        options: entries of `train.yaml`, as in `epochs=10` or `**{"loss::dice_weight": 0}`.
    """
    texts = {"dataset_dir": data, "output_dir": output, "holdout": holdout, "init": init}
    run = fit(set_up(texts, task, recipe, method, options))
    if ranks.rank() == 0:
        run.score()
    return run.path


def fit(setup: Setup) -> RunFolder:
    """Check the data, claim the folder, train, and store the model. Under `torchrun` the first rank writes."""
    if "tracking_uri" in setup.config:
        require_extra("Tracking", "mlflow", "mlflow")
    named_device = setup.config["device"]
    ranks.join(named_device if isinstance(named_device, str) and named_device.isalnum() else None)
    entries = setup.entries
    device = choose_device(entries["device"])
    run = RunFolder(setup, device)
    with seeded(entries["seed"], device), unwrapped_errors(), ExitStack() as lock:
        trainer = entries["train::trainer"]
        is_finished = ranks.on_first(lambda: run.claim(lock))
        if not is_finished:
            trainer.run()
            if ranks.rank() == 0:
                run.store(trainer)
    return run

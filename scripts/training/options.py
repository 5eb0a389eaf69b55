"""Settling a training config's options before anything is built from them."""

import logging
import tempfile
import time
from pathlib import Path
from typing import Any

from monai.bundle.config_parser import ConfigParser

from ..data.synthetic import write_synthetic_sites
from ..errors import InputError
from ..model.folder import RUN_MARKER, config_file
from ..settings.guard import check_options, running_workflow
from ..settings.reading import Config, Verbatim, read_config
from ..system import ranks

logger = logging.getLogger("dgseg")

_SYNTHETIC_FOLDER = "synthetic_data"
# What the lock, the demo and MONAI's MLflow tracking put there before the run claims it.
_EXPECTED_EARLY = (".*", _SYNTHETIC_FOLDER, "mlruns*", "config_????????_??????.json")


def training_options() -> Config:
    """Refuse misspelt options, fill in what MONAI Label or the demo needs, and return the config."""
    parser = running_workflow().parser
    check_options("train")
    injected = isinstance(parser["train::dataset::data"], list)
    loaders = [handler for handler in parser["train::handlers"] if handler.get("_target_") == "CheckpointLoader"]
    if injected and loaders and Path(loaders[0]["load_path"]).parent.name == "models":
        parser.update(_for_monai_label(parser, Path(Verbatim.restored(loaders[0]["load_path"]))))
    elif not injected and parser["dataset_dir"] is None:
        _switch_to_demo(parser)
    parser.parse(reset=True)
    refuse_foreign_folder(Path(parser.get_parsed_content("output_dir")))
    return dict(parser.get())


def refuse_foreign_folder(path: Path) -> None:
    if not path.exists() or (path / RUN_MARKER).exists():
        return
    if not path.is_dir() or any(not any(map(entry.match, _EXPECTED_EARLY)) for entry in path.iterdir()):
        raise InputError(f"{path} is not empty and is not a dgseg run. Choose a new output folder.")


def _for_monai_label(parser: ConfigParser, served: Path) -> dict[str, Any]:
    """Each request is a new run that starts from the served weights and then replaces them."""
    if not parser["train::dataset::data"]:
        raise InputError("There is no labelled case to train on. Submit a label first.")
    runs = served.parent.parent / "runs"
    runs.mkdir(exist_ok=True)
    items = {
        key: [{name: Verbatim.restored(path) for name, path in item.items()} for item in parser[key]]
        for key in ("train::dataset::data", "validate::dataset::data")
        if isinstance(parser[key], list)
    }
    return {
        **items,
        "dataset_dir": None,
        "holdout": None,
        "output_dir": Verbatim(
            ranks.on_first(lambda: tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=runs))
        ),
        "init": Verbatim(served),
        "publish_to": Verbatim(served),
        # MONAI Label's own loader would accept weights that do not fit.
        "train::handlers": [
            {**h, "_disabled_": True} if h.get("_target_") == "CheckpointLoader" else h
            for h in parser["train::handlers"]
        ],
    }


def _switch_to_demo(parser: ConfigParser) -> None:
    if parser["task::name"] != "prostate" or parser["init"] is not None or not config_file("demo").exists():
        raise InputError("Give the training data with --dataset_dir.")
    defaults = ConfigParser(read_config(config_file("train")))
    for key, value in read_config(config_file("demo")).items():
        if parser.get(key) == defaults.get(key):
            parser[key] = value
    output_dir = Path(parser["output_dir"])
    refuse_foreign_folder(output_dir)
    logger.info("No --dataset_dir, so this is the demo. Its scans are SYNTHETIC; its model is of no use on real ones.")
    parser["dataset_dir"] = Verbatim(ranks.on_first(lambda: write_synthetic_sites(output_dir / _SYNTHETIC_FOLDER)))

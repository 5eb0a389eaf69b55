"""What `python -m monai.bundle run training`, and the stock Label app's Train button, lead to."""

import logging
from pathlib import Path

from ..data.synthetic import write_synthetic_sites
from ..errors import InputError
from ..settings.merging import Entries, config_file, is_component, merged_config
from ..system import ranks
from ..system.config_files import Config, leaves, read_config
from ..system.hardware import TRAINING_BLOCK
from ..training.run_folder import SYNTHETIC_FOLDER, refuse_foreign_folder
from ..training.serving import fine_tune_served
from ..training.train import train
from .workflow import as_a_command, running_config

logger = logging.getLogger("dgseg")


def run_training() -> Path:
    """Call `train` with the entries in which the running config differs from `train.yaml`."""
    with as_a_command(TRAINING_BLOCK):
        config, defaults = running_config("train")
        lists_its_cases = isinstance(config["train"]["dataset"]["data"], list)
        loaders = [one for one in config["train"]["handlers"] if is_component(one, "CheckpointLoader")]
        if lists_its_cases and loaders and Path(_text(loaders[0]["load_path"])).parent.name == "models":
            return _for_monai_label(config, defaults, loaders[0])
        if not lists_its_cases and config["dataset_dir"] is None:
            return _demo(config, defaults)
        return train(None, None, recipe=_changed(config, defaults))


def _text(entry: str) -> str:
    return str(Entries({"text": entry})["text"])


def _changed(config: Config, defaults: Config) -> Config:
    changed = {key: value for key, value in config.items() if key not in defaults or value != defaults[key]}
    # Single arguments are given alone, so that the others can come from a model that is fine-tuned.
    network, usual = config["network_def"], defaults["network_def"]
    if "network_def" in changed and isinstance(network, dict) and network.get("_target_") == usual["_target_"]:
        del changed["network_def"]
        changed |= {f"network_def::{key}": value for key, value in network.items() if value != usual.get(key)}
    return changed


def _for_monai_label(config: Config, defaults: Config, loader: Config) -> Path:
    """MONAI Label puts its cases, its number of epochs and a loader of the served weights into the config."""
    training, validation = (
        [{key: _text(path) for key, path in item.items()} for item in items] if isinstance(items, list) else []
        for items in (config["train"]["dataset"]["data"], config["validate"]["dataset"]["data"])
    )
    # Its loader would accept weights that do not fit.
    config["train"]["handlers"].remove(loader)
    if isinstance(epochs := config["train"]["trainer"]["max_epochs"], int):
        config["epochs"] = epochs
    return fine_tune_served(_text(loader["load_path"]), training, validation, _changed(config, defaults))


def _demo(config: Config, defaults: Config) -> Path:
    if config["task"] != defaults["task"] or config["init"] is not None or not config_file("demo").exists():
        raise InputError("Give the training data with --dataset_dir.")
    # What the user has set still wins.
    default_values = dict(leaves(defaults))
    asked = [name for name, value in leaves(config) if name not in default_values or value != default_values[name]]
    demo = {key: value for key, value in read_config(config_file("demo")).items() if key not in asked}
    if config["network_def"]["_target_"] != defaults["network_def"]["_target_"]:
        demo = {key: value for key, value in demo.items() if not key.startswith("network_def")}
    config = merged_config([config, demo])
    output = Path(Entries(config, task=None)["output_dir"])
    refuse_foreign_folder(output)
    logger.info("No --dataset_dir, so this is the demo. Its scans are SYNTHETIC; its model is of no use on real ones.")
    ranks.join("cpu" if config["device"] == "cpu" else None)
    data = ranks.on_first(lambda: write_synthetic_sites(output / SYNTHETIC_FOLDER))
    return train(data, output, recipe=_changed(config, defaults))

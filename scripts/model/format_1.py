"""Reading what release 0.1.0 stored for a model: a MONAI config. It is read as data, and nothing in it is run.

The numbers here are that release's constants. They must never follow a change of today's defaults.
"""

from collections.abc import Callable
from typing import Any

from ..errors import InputError
from ..system.config_files import Config, is_syntax, leaves
from .plan import Plan
from .task import Task

_PERCENTILE_DEFAULTS = {"ceiling": 1.0, "channel_wise": False, "padding_gap": 0.1, "sample_voxels": 200_000}
_SHADING_DEFAULTS = {"sigma_mm": 20.0, "tissue_divisor": 2.4, "floor": 0.02, "coarsening": 4}
_STEPS: dict[str, Config] = {
    "ScaleByPercentiled": {"step": "scale_by_percentile", **_PERCENTILE_DEFAULTS},
    "ResampleSlicesd": {"step": "resample"},
    "FlattenShadingd": {"step": "flatten_shading", **_SHADING_DEFAULTS},
    "ToNetworkInputd": {"step": "to_network_input", "context_mm": None},
}
_VOLUME_SEARCH = {
    "way": "volume_search",
    "step_mm": 10.0,
    "fewest_slices": 4,
    "candidates": 3,
    "certainty_power": 8,
    "rival_share": 0.25,
    "margin": 1.3,
    "widening": 1.5,
    "most_shrinking": 1.25,
    "tie": 0.1,
}
_PHOTO_PYRAMID = {
    "way": "photo_pyramid",
    "levels": [1.0, 1.6, 2.6, 4.2],
    "candidates": 3,
    "certainty_power": 8,
    "refinements": 3,
    "finalists": 3,
    "size_tolerance": 0.15,
    "speck_power": 0.5,
    "black": -0.85,
}
_NETWORK_DEFAULTS: dict[str, Config] = {
    "ResNetUNet": {"encoder_width": 64, "decoder_widths": [96, 48, 32]},
    "PaperUNet": {"width": 16},
}
_SHARED_NETWORK_DEFAULTS = {"in_channels": 3, "out_channels": 1, "dropout": 0.1, "domain_prototypes": 0}
_PRETRAINED_STEM = ["encoder.conv1", "encoder.bn1", "encoder.layer1"]

# Each expression that the release's own configs held, and what it meant. `get` gives another entry's value.
_EXPRESSIONS: dict[str, Callable[[Task, Callable[[str], Any]], Any]] = {
    "$@task.channels": lambda task, get: task.channels,
    "$@task.mirror": lambda task, get: task.mirror,
    "$@task.is_volume": lambda task, get: task.is_volume,
    "$not @task.is_volume": lambda task, get: not task.is_volume,
    "$1.5 if @task.one_piece else 1.25": lambda task, get: 1.5 if task.one_piece else 1.25,
    "$(64 if @task.is_volume else 80) if @task.one_piece else 96": lambda task, get: (
        (64 if task.is_volume else 80) if task.one_piece else 96
    ),
    "$0.6 if @task.one_piece and not @task.is_volume else None": lambda task, get: (
        0.6 if task.one_piece and not task.is_volume else None
    ),
    "$@patch if @task.one_piece else None": lambda task, get: get("patch") if task.one_piece else None,
    "$3 if @task.one_piece and @task.volume_ml[0] >= 5 else 0": lambda task, get: (
        3 if task.one_piece and task.volume_ml and task.volume_ml[0] >= 5 else 0
    ),
    "$384 if @task.is_volume else 256": lambda task, get: 384 if task.is_volume else 256,
    "$0 if @task.is_volume else None": lambda task, get: 0 if task.is_volume else None,
    "$40 if @init is None else 6": lambda task, get: 40 if get("init") is None else 6,
    "$500 if @task.is_volume else 200": lambda task, get: 500 if task.is_volume else 200,
    "$0.0012 if @init is None else 0.0003": lambda task, get: 0.0012 if get("init") is None else 0.0003,
    "$0 if @task.is_volume else -1": lambda task, get: 0 if task.is_volume else -1,
    "$0.0 if @task.is_volume else 0.5": lambda task, get: 0.0 if task.is_volume else 0.5,
    f"$[] if @encoder_weights is None else {_PRETRAINED_STEM}": lambda task, get: (
        [] if get("encoder_weights") is None else _PRETRAINED_STEM
    ),
}


def plan_from_config(config: Config, source: object) -> Plan:
    """The plan that gives the masks of a format-1 inference or training config."""
    try:
        reader = _Reader(config, source)
        return Plan.read(reader.plan(), source)
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{source} is not a config that dgseg wrote ({type(error).__name__}: {error}).") from None


def literal_settings(config: Config, source: object) -> Config:
    """Those values of a format-1 training config that are literal or of a known meaning, by their ids."""
    reader = _Reader(config, source)
    known = {key: reader.get(key) if str(value) in _EXPRESSIONS else value for key, value in config.items()}
    return {name: value for name, value in leaves(known) if not is_syntax(value)}


class _Reader:
    def __init__(self, config: Config, source: object) -> None:
        self.config, self.source = config, source
        self.task = Task.read({key: value for key, value in config["task"].items() if key != "_target_"}, source)

    def get(self, key: str) -> Any:
        return self._literal(self.config[key])

    def _literal(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._literal(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._literal(item) for item in value]
        if not is_syntax(value):
            return value
        if value in _EXPRESSIONS:
            return _EXPRESSIONS[value](self.task, self.get)
        if value.startswith("@") and value[1:] in self.config:
            return self.get(value[1:])
        raise InputError(f"{self.source} holds '{value}', and dgseg runs no code of a model. Write its value there.")

    def plan(self) -> Config:
        inferer = self.get("inferer")
        window, tile = inferer.get("window"), inferer.get("tile")
        if window is None:
            search = {"way": "whole", "in_tiles": tile is not None}
        else:
            search = {**_PHOTO_PYRAMID, "fill": inferer["fill"]} if inferer.get("fill") else _VOLUME_SEARCH
        return {
            "task": self.task,
            "network": self._network(),
            "preprocessing": self._steps(),
            "patch": window or tile or self.get("patch"),
            "search": search,
            "views": {
                "passes": inferer.get("passes", 4),
                "zooms": inferer.get("zooms", [1.0]),
                "mirror": inferer.get("mirror", False),
                "tile_overlap": 0.4,
                "pad_to_multiple": inferer.get("pad_to_multiple", 16),
                "seed": 0,
            },
            "clean_up": {
                "smooth_mm": inferer.get("smooth_mm", 0),
                "pieces": 1 if self.task.one_piece else None,
                "corners_connect": False,
                "pieces_per_structure": {},
            },
            "review": {"below": self.config.get("review_below", 0.88), "proportion": None},
            "precision": inferer.get("precision", "auto"),
            "training": self._training() if "train" in self.config else None,
        }

    def _training(self) -> Config:
        one_piece = self.task.one_piece
        return {
            **{key: self.get(key) for key in ("epochs", "learning_rate", "frozen_layers", "mix_zero", "colour")},
            "scale_range": [0.7, 1.65] if self.get("fill") else [0.75, 1.35],
            "anywhere": 0.15 if one_piece else 0.5,
            "centred": one_piece,
            "restyling": 1,
            "flat": 0,
            "fixed_norms": 0,
        }

    def _network(self) -> Config:
        arguments = self.get("network_def")
        name = arguments.pop("_target_")
        package, _, short_name = name.rpartition(".")
        if package in ("scripts", "dgseg"):
            defaults = {**_SHARED_NETWORK_DEFAULTS, **_NETWORK_DEFAULTS[short_name]}
            return {"name": f"dgseg.{short_name}", "arguments": {**defaults, **arguments}}
        return {"name": name if package else f"monai.networks.nets.{name}", "arguments": arguments}

    def _steps(self) -> list[Config]:
        steps = []
        for transform in self.get("preprocessing")["transforms"]:
            name = transform["_target_"].rpartition(".")[2]
            arguments = {key: value for key, value in transform.items() if key != "keys" and not key.startswith("_")}
            if transform.get("_disabled_") or name == "LoadScand":
                continue
            if name in _STEPS:
                steps.append({**_STEPS[name], **arguments})
            else:
                steps.append({"step": "monai_intensity", "name": name.removesuffix("d"), "arguments": arguments})
        return steps

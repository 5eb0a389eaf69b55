"""Guarding the options of `python -m monai.bundle run`, which itself accepts any name and any text."""

import inspect
import pydoc
import re
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from monai.bundle.config_parser import ConfigParser
from monai.bundle.workflows import ConfigWorkflow

from ..errors import InputError, input_error_behind, nearest, require_extra
from ..model.folder import config_file
from ..system import ranks
from .reading import TRACKING_KEYS, Config, Verbatim, read_config, referenced_keys

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_EXPONENT_FORM = re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+")  # YAML 1.1 reads 1e-3 as text
_COMPUTED_NUMBERS = ("epochs", "learning_rate", "pixel_mm", "patch", "fill", "colour", "mix_zero")
_NAMES = ("bundle_root", "dataset_dir", "output_dir", "holdout", "site", "init", "predictions")


def running_workflow() -> ConfigWorkflow:
    """The workflow whose config is being evaluated. MONAI gives a component no other way to reach it."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(workflow := frame.f_locals.get("self"), ConfigWorkflow):
            return workflow
        frame = frame.f_back
    raise InputError("Run this config with monai.bundle.run, or set bundle_root to the bundle's folder.")


def locate_bundle() -> Verbatim:
    """The bundle that the running config belongs to. The usual "." would pair it with another's weights."""
    folder = Path(running_workflow().config_root_path).absolute()
    return Verbatim(folder.parent if folder.name == "configs" else folder)


def check_options(name: str) -> Config:
    """Refuse names that `configs/<name>` does not know and nothing refers to; read "false" as false.

    Returns the config. Whatever was built from it before is built again.
    """
    parser = running_workflow().parser
    config: Config = parser.get()
    _show_input_errors_plainly()
    ranks.join()
    if "tracking_uri" in config:
        require_extra("Tracking", "mlflow", "mlflow")
    config.update(settled_options(config, name))
    parser.parse(reset=True)
    return dict(config)


def settled_options(config: Config, name: str) -> Config:
    """The config as the user meant it, or an error if `configs/<name>` cannot take it."""
    defaults = read_config(config_file(name))
    allowed = {*defaults, *TRACKING_KEYS, *referenced_keys(config), ConfigParser.meta_key}
    unknown = [(key, list(defaults)) for key in config if key not in allowed]
    for section in ("train", "validate"):
        known = [f"{section}::{key}" for key in defaults.get(section, ())]
        given = [f"{section}::{key}" for key in config[section]] if known else []
        unknown += [
            (key, known) for key in given if key not in known and not re.search(rf"@{re.escape(key)}\b", str(config))
        ]
    for key, component in config.items():
        unknown += _unknown_arguments(key, component)
    if unknown:
        raise InputError(" ".join(f"There is no option '{key}'.{nearest(key, known)}" for key, known in unknown))
    return {
        key: _as_name(key, value) if key in _NAMES else _as_meant(key, value, defaults.get(key))
        for key, value in config.items()
    }


def _unknown_arguments(key: str, component: Any) -> list[tuple[str, list[str]]]:
    """Arguments that one of our own components does not take. Others' components speak for themselves."""
    target = str(component.get("_target_")) if isinstance(component, dict) else ""
    if not target.startswith(("scripts.", "dgseg.")) or not callable(built := pydoc.locate(target)):
        return []
    known = list(getattr(built, "model_fields", None) or inspect.signature(built).parameters)
    return [(name, known) for name in component if name not in known and not name.startswith("_")]


def _as_name(key: str, value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(f"--{key} needs a value.")
    is_literal = isinstance(value, (int, float)) or (isinstance(value, str) and not value.startswith(("$", "@", "%")))
    return Verbatim.restored(value) if is_literal else value


def _as_meant(key: str, value: Any, default: Any) -> Any:
    if isinstance(value, list):
        return [_as_meant(key, item, None) for item in value]
    if isinstance(value, dict):
        return {name: item if name == "name" else _as_meant(name, item, None) for name, item in value.items()}
    if not isinstance(value, str) or value.startswith(("$", "@", "%")):
        return value
    meant = float(value) if _EXPONENT_FORM.fullmatch(value) else _WORDS.get(value.lower(), value)
    if isinstance(default, bool) and not isinstance(meant, bool):
        raise InputError(f"{key} is '{value}'; it must be True or False.")
    if meant is value and (isinstance(default, (int, float)) or key in _COMPUTED_NUMBERS):
        raise InputError(f"{key} is '{value}'; it must be a number.")
    return meant


def _show_input_errors_plainly() -> None:
    """On MONAI's command line, show the message instead of the tracebacks that MONAI wraps around it."""
    main = getattr(sys.modules["__main__"], "__spec__", None)
    if getattr(main, "name", "") != "monai.bundle.__main__":
        return

    def show(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if cause := input_error_behind(error):
            print(f"error: {cause}", file=sys.stderr)
        else:
            sys.__excepthook__(kind, error, traceback)

    sys.excepthook = show

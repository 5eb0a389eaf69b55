"""Checking a config's options. MONAI itself accepts any name, and takes the text "false" for true."""

import inspect
import pydoc
import re
from collections.abc import Iterator
from typing import Any

from monai.bundle.config_parser import ConfigParser
from monai.bundle.reference_resolver import ReferenceResolver

from ..errors import InputError, nearest
from ..system.config_files import Config, is_syntax, leaves
from .literal import as_config_text

# What MONAI's --tracking adds to a config.
TRACKING_KEYS = ("tracking_uri", "experiment_name", "run_name", "save_execute_config", "is_not_rank0")
# Their values are paths or names, whatever they look like.
TEXT_KEYS = ("bundle_root", "dataset_dir", "output_dir", "holdout", "site", "init", "model", "weights", "predictions")
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_EXPONENT_FORM = re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+")  # YAML 1.1 reads 1e-3 as text
_LEAST_COUNTS = {"seed": 0, "val_interval": 1, "batch_size": 1, "steps_per_epoch": 1, "checkpoint_steps": 1}
_SECTIONS = ("train", "validate")
# The plan checks these itself, with their own kinds of error.
_READ_AS_DATA = ("task", "plan", "network_def", "inferer", ConfigParser.meta_key)


def refuse_unknown_options(config: Config, defaults: Config) -> None:
    """A name is known if `defaults` has it, or if the config refers to it."""
    referred = {name for _, value in leaves(config) for name in _references(value)}
    allowed = {*defaults, *TRACKING_KEYS, *(name.split("::")[0] for name in referred), ConfigParser.meta_key}
    unknown = [(key, list(defaults)) for key in config if key not in allowed]
    for section in (section for section in _SECTIONS if section in defaults):
        known = [f"{section}::{key}" for key in defaults[section]]
        given = [f"{section}::{key}" for key in config[section]]
        unknown += [(key, known) for key in given if key not in known and key not in referred]
    unknown += _unknown_arguments([entry for key, entry in config.items() if key not in _READ_AS_DATA])
    if unknown:
        raise InputError(" ".join(f"There is no option '{key}'.{nearest(key, known)}" for key, known in unknown))


def as_meant(config: Config, defaults: Config) -> Config:
    """With "false", "none" and "1e-3" read as what they say, and with paths and names kept as text."""
    return {
        key: value
        if key == "task"
        else _as_text(key, value)
        if key in TEXT_KEYS
        else _read(key, value, defaults.get(key))
        for key, value in config.items()
    }


def _references(value: object) -> list[str]:
    if not isinstance(value, str):
        return []
    macros = [ReferenceResolver.normalize_id(value[1:])] if value.startswith("%") else []
    return [*ReferenceResolver.match_refs_pattern(value), *macros]


def _unknown_arguments(entry: Any) -> Iterator[tuple[str, list[str]]]:
    """At any depth, the arguments that a component with a full name does not take."""
    if isinstance(entry, dict) and "." in str(entry.get("_target_")):
        component = pydoc.locate(entry["_target_"])
        if not callable(component):
            raise InputError(f"There is no class or function '{entry['_target_']}'.")
        parameters = inspect.signature(component).parameters
        if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
            yield from ((name, list(parameters)) for name in entry if name not in parameters and name[0] != "_")
    for part in entry.values() if isinstance(entry, dict) else entry if isinstance(entry, list) else ():
        yield from _unknown_arguments(part)


def _as_text(key: str, value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(f"--{key} needs a value.")
    if isinstance(value, (list, tuple)):
        return [_as_text(key, item) for item in value]
    return value if value is None or isinstance(value, dict) or is_syntax(value) else as_config_text(str(value))


def _read(key: str, value: Any, default: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_read(key, item, None) for item in value]
    if isinstance(value, dict):
        inner = default if isinstance(default, dict) and default.get("_target_") == value.get("_target_") else {}
        return {name: _read(name, item, inner.get(name)) for name, item in value.items()}
    if (
        key in _LEAST_COUNTS
        and isinstance(value, (int, float))
        and (value < _LEAST_COUNTS[key] or isinstance(value, float))
    ):
        raise InputError(f"{key} is {value}; it must be a whole number, {_LEAST_COUNTS[key]} or more.")
    if not isinstance(value, str) or is_syntax(value):
        return value
    meant = float(value) if _EXPONENT_FORM.fullmatch(value) else _WORDS.get(value.lower(), value)
    if isinstance(default, bool) and not isinstance(meant, bool):
        raise InputError(f"{key} is '{value}'; it must be True or False.")
    if meant is value and isinstance(default, (int, float)):
        raise InputError(f"{key} is '{value}'; it must be a number.")
    return as_config_text(value) if meant is value else meant

"""Reading, rewriting and comparing bundle configs."""

import json
import os
from collections import UserString
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from monai.bundle.config_parser import ConfigParser
from monai.bundle.reference_resolver import ReferenceResolver

from ..errors import InputError

Config = dict[str, Any]

# What MONAI's --tracking adds to a config.
TRACKING_KEYS = {"tracking_uri", "experiment_name", "run_name", "save_execute_config", "is_not_rank0", "output_dir"}
# They say where a run happens, not what it computes. The data itself is compared by content.
_PLACE_KEYS = TRACKING_KEYS | {"bundle_root", "dataset_dir", "device", "holdout", "publish_to", "checkpoint_steps"}
_ADDED_HANDLERS = ("MLFlowHandler", "CheckpointLoader")


class Verbatim(UserString):
    """A user's path or name. MONAI would read `#`, `$`, `@` and `%` in a plain string as config syntax."""

    def __fspath__(self) -> str:
        return self.data

    @classmethod
    def restored(cls, parsed: object) -> "Verbatim":
        """From a string that has been through MONAI's parser, which turns `#` into `::`."""
        return cls(parsed.replace("::", "#") if isinstance(parsed, str) else parsed)


def read_config(path: Path) -> Config:
    try:
        content = (json.loads if path.suffix == ".json" else _read_yaml)(path.read_bytes())
    except (UnicodeDecodeError, yaml.reader.ReaderError):
        raise InputError(f"{path} is in a legacy encoding, or is not text. Save it as UTF-8.") from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold 'key: value' lines.")
    return content


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=node.start_mark)
        return mapping


def _read_yaml(content: bytes) -> Any:
    return yaml.load(content, _UniqueKeyLoader)


def with_package(config: Any, package: str) -> Any:
    """A copy whose targets name our code as `package`: "scripts" inside a bundle, "dgseg" when installed."""
    if isinstance(config, list):
        return [with_package(item, package) for item in config]
    if not isinstance(config, dict):
        return config
    copy = {key: with_package(value, package) for key, value in config.items()}
    module, _, name = str(copy.get("_target_")).rpartition(".")
    return {**copy, "_target_": f"{package}.{name}"} if module in ("scripts", "dgseg") else copy


def plain(config: Mapping[str, Any]) -> Config:
    """As a run stores it: JSON types, public names, and without what is added for one invocation."""
    added = (TRACKING_KEYS - {"output_dir"}) | {ConfigParser.meta_key}
    kept = {key: value for key, value in config.items() if key not in added}
    stored: Config = with_package(json.loads(json.dumps(kept, default=_as_text)), "dgseg")
    for section in (stored.get("train", {}), stored.get("validate", {})):
        section["handlers"] = [h for h in section.get("handlers", ()) if h.get("_target_") not in _ADDED_HANDLERS]
    stored.get("run_folder", {}).pop("score_holdout", None)
    return stored


def _as_text(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def computing_settings(config: Config) -> Config:
    return {key: value for key, value in plain(config).items() if key not in _PLACE_KEYS}


def changed_settings(earlier: Config, now: Config) -> list[str]:
    return sorted(key for key in (earlier.keys() | now.keys()) - _PLACE_KEYS if earlier.get(key) != now.get(key))


def referenced_keys(config: Any) -> set[str]:
    """The top-level keys that `config` refers to."""
    if isinstance(config, (dict, list)):
        return set().union(*map(referenced_keys, config.values() if isinstance(config, dict) else config))
    if not isinstance(config, str):
        return set()
    macros = [ReferenceResolver.normalize_id(config[1:])] if config.startswith("%") else []
    return {reference.split("::")[0] for reference in (*ReferenceResolver.match_refs_pattern(config), *macros)}


def with_dependencies(config: Config, keys: Iterable[str]) -> Config:
    """The entries under `keys`, and all that they refer to."""
    wanted = set(keys)
    while missing := (referenced_keys([config[key] for key in wanted]) & config.keys()) - wanted:
        wanted |= missing
    return {key: value for key, value in config.items() if key in wanted}

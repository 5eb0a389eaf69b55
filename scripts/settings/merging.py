"""Merging the layers of a config, and building its entries."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monai.bundle.config_parser import ConfigParser
from monai.bundle.utils import merge_kv

from ..errors import InputError, input_error_behind
from ..model.folder import HOME
from ..system.config_files import Config

# "scripts" inside a clone that MONAI runs, "dgseg" when installed or exported.
PACKAGE = __name__.partition(".")[0]


def config_file(name: str, root: Path = HOME) -> Path:
    candidates = [root / "configs" / f"{name}{suffix}" for suffix in (".json", ".yaml")]
    return next((path for path in candidates if path.exists()), candidates[-1])


def merged_config(layers: Sequence[Config]) -> Config:
    """Later layers win, by MONAI's rules. Nothing is evaluated."""
    parser = ConfigParser({})
    for layer in layers:
        for key, value in layer.items():
            try:
                merge_kv(parser, key, copy.deepcopy(value))
            except (KeyError, IndexError, TypeError, ValueError):
                raise InputError(f"There is no option '{key}'.") from None
    config: Config = with_package(parser.get(), PACKAGE)
    return config


def with_package(config: Any, package: str) -> Any:
    """A copy whose targets name our code as `package`."""
    if isinstance(config, list):
        return [with_package(item, package) for item in config]
    if not isinstance(config, dict):
        return config
    renamed = {key: with_package(value, package) for key, value in config.items()}
    module, _, name = str(renamed.get("_target_")).rpartition(".")
    return {**renamed, "_target_": f"{package}.{name}"} if module in ("scripts", "dgseg") else renamed


def is_component(entry: Any, target: str) -> bool:
    """An entry of a list, such as a handler, may also be a reference or an expression."""
    return isinstance(entry, dict) and entry.get("_target_") == target


class Entries:
    """Builds a config's entries on demand, each once. `built` stands in for those that Python has made itself."""

    def __init__(self, config: Config, **built: Any) -> None:
        self._parser = ConfigParser({**copy.deepcopy(config), **built})

    def __getitem__(self, key: str) -> Any:
        with unwrapped_errors():
            return self._parser.get_parsed_content(key)


@contextmanager
def unwrapped_errors() -> Iterator[None]:
    """MONAI wraps an error of a component or a transform in a `RuntimeError` of its own."""
    try:
        yield
    except RuntimeError as error:
        raise input_error_behind(error) or error from error.__cause__

"""Reading YAML and JSON configs as plain data."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError

Config = dict[str, Any]
# MONAI reads a text that starts with one of these as an expression, a reference or a macro.
SYNTAX_SIGNS = ("$", "@", "%")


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


def is_syntax(value: object) -> bool:
    return isinstance(value, str) and value.startswith(SYNTAX_SIGNS)


def leaves(content: Any, above: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no list or mapping, with its id as MONAI writes it: `loss::dice_weight`."""
    if not isinstance(content, (dict, list, tuple)):
        yield above, content
        return
    for key, value in content.items() if isinstance(content, dict) else enumerate(content):
        yield from leaves(value, f"{above}::{key}" if above else str(key))

"""Running the bundle's configs from Python, under the package's installed name."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from monai.bundle.config_parser import ConfigParser
from monai.bundle.utils import merge_kv
from monai.bundle.workflows import ConfigWorkflow

from ..errors import InputError, input_error_behind
from .reading import Config, read_config, with_package

PACKAGE = __name__.partition(".")[0]


def merged_config(layers: Sequence[Path | Config], overrides: Mapping[str, Any] | None = None) -> Config:
    """Later layers win, by MONAI's rules, and `overrides` last."""
    parser = ConfigParser({})
    for layer in (*layers, overrides or {}):
        for key, value in (read_config(layer) if isinstance(layer, Path) else layer).items():
            try:
                merge_kv(parser, key, value)
            except (KeyError, IndexError, TypeError, ValueError):
                raise InputError(f"There is no option '{key}'.") from None
    config: Config = with_package(parser.get(), PACKAGE)
    return config


def run_config(run_id: str, layers: Sequence[Path | Config], overrides: Mapping[str, Any]) -> list[Any]:
    """What `python -m monai.bundle run <run_id>` does with the same files and options."""
    config = merged_config(layers, overrides)
    logging.getLogger("monai.bundle.workflows").setLevel(logging.ERROR)
    workflow = ConfigWorkflow(str(layers[0]), run_id=run_id, workflow_type=None)
    workflow.parser.set(config)
    try:
        workflow.initialize()
        results: list[Any] = workflow.run()
        workflow.finalize()
    except RuntimeError as error:
        raise input_error_behind(error) or error from error.__cause__
    return results

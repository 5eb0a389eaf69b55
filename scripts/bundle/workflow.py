"""Reading the config that MONAI is running. It is only read: dgseg's own functions then do the work."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monai.bundle.config_parser import ConfigParser
from monai.bundle.workflows import ConfigWorkflow

from ..errors import InputError
from ..settings.guard import as_meant, refuse_unknown_options
from ..settings.literal import as_config_text
from ..settings.merging import config_file, merged_config
from ..system.config_files import Config, read_config
from ..system.hardware import reuse_freed_memory


def locate_bundle() -> str:
    """The bundle that the running config belongs to. The usual "." would pair it with another's weights."""
    folder = Path(_running_workflow().config_root_path).absolute()
    return str(folder.parent if folder.name == "configs" else folder)


def running_config(name: str) -> tuple[Config, Config]:
    """A copy of the running config, with its options checked; and `configs/<name>`, which they were checked by."""
    defaults = merged_config([read_config(config_file(name))])
    config = merged_config([_running_workflow().parser.get()])
    config.pop(ConfigParser.meta_key, None)
    if name == "inference" and "task" in config:
        raise InputError(
            "A model brings its own task. Leave out the task's overlay, and choose the model with --model."
        )
    # A task file that is laid over evaluate.yaml may set options for training too.
    for_training = read_config(config_file("train")) if name == "evaluate" else {}
    refuse_unknown_options(config, {key: None for key in for_training if key not in ("train", "validate")} | defaults)
    if config.get("bundle_root") == defaults.get("bundle_root") and "bundle_root" in defaults:
        config["bundle_root"] = as_config_text(locate_bundle())
    return as_meant(config, defaults), defaults


@contextmanager
def as_a_command(largest_block: int) -> Iterator[None]:
    """Under `python -m monai.bundle` the process is ours: keep freed memory, and show an error as one line."""
    main = getattr(sys.modules["__main__"], "__spec__", None)
    if getattr(main, "name", "") != "monai.bundle.__main__":
        yield
        return
    reuse_freed_memory(largest_block)
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


def _running_workflow() -> ConfigWorkflow:
    """MONAI gives a component no way to reach its workflow, other than through the call stack."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(workflow := frame.f_locals.get("self"), ConfigWorkflow):
            return workflow
        frame = frame.f_back
    raise InputError("Run this config with monai.bundle.run, or set bundle_root to the bundle's folder.")

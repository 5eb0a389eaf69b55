"""Setting up a process that is wholly ours: quick imports, and messages on the console."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# MONAI imports each of these at once if it is installed, for tracking, tables, plots and signals.
_UNUSED_TO_CHECK = ("matplotlib", "mlflow", "onnx", "onnxruntime", "pandas", "scipy.signal", "sklearn")
_UNUSED_TO_SEGMENT = (*_UNUSED_TO_CHECK, "ignite", "jsonschema", "requests", "tensorboard")
_UNUSED_BY_COMMAND = {"check": _UNUSED_TO_CHECK, "predict": _UNUSED_TO_SEGMENT, "evaluate": _UNUSED_TO_SEGMENT}


@contextmanager
def quick_imports(command: str) -> Iterator[None]:
    """Spare the garbage collector the modules, which live as long as the process.

    For the quick commands, MONAI also goes without the packages that they never ask it for, and itk loads only
    the readers that are named.
    """
    if "monai" in sys.modules:
        yield
        return
    if command in _UNUSED_BY_COMMAND:
        os.environ.setdefault("ITK_PYTHON_DEFAULTFACTORYLOADING", "0")
    hidden = [name for name in _UNUSED_BY_COMMAND.get(command, ()) if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()


@contextmanager
def console_log() -> Iterator[None]:
    """Print dgseg's messages, as `configs/logging.conf` does on MONAI's command line."""
    logger = logging.getLogger("dgseg")
    before = logger.handlers, logger.level, logger.propagate, logger.disabled
    logger.handlers, logger.propagate, logger.disabled = [logging.StreamHandler(sys.stdout)], False, False
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers, level, logger.propagate, logger.disabled = before
        logger.setLevel(level)

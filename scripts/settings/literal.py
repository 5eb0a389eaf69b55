"""Keeping text as text in a MONAI config, and programs out of files that are data."""

import os
import re

from ..errors import InputError
from ..system.config_files import Config, is_syntax, leaves
from ..system.files import StrPath

_MONAI_KEYS = {"_target_", "_mode_", "_requires_", "_args_"}


def as_config_text(given: StrPath) -> str:
    """A path or a name, written so that MONAI gives it back unchanged. It would read `#` as `::` in any string."""
    text = os.fspath(given)
    if not is_syntax(text) and "#" not in text:
        return text
    return "$" + repr(text).replace("#", r"\x23").replace("@", r"\x40")


def refuse_programs(options: Config, source: object) -> None:
    """Task files and grids set options to literal values; MONAI would run anything else."""
    for name, value in leaves(options):
        keys = re.split("::|#", name.lstrip("+"))
        if keys[0] == "task" and (keys[-1] not in _MONAI_KEYS or value in ("scripts.Task", "dgseg.Task")):
            continue
        if is_syntax(value) or (_MONAI_KEYS & {*keys} and keys != ["network_def", "_target_"]):
            raise InputError(
                f"{source}: {name} is {value!r}, which is code, and this file is only read as data. "
                "Write the value itself, or move the line to a file that you pass as --recipe."
            )

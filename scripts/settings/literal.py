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
        if keys == ["task", "_target_"]:
            is_code = value not in ("scripts.Task", "dgseg.Task")
        elif keys == ["network_def", "_target_"]:
            is_code = is_syntax(value)  # the class is checked to be a network before it is built
        else:
            # A task's own fields never reach MONAI, so its names may look like anything.
            is_code = not _MONAI_KEYS.isdisjoint(keys) or (is_syntax(value) and keys[0] != "task")
        if is_code:
            raise InputError(
                f"{source}: {name} is {value!r}, which is code, and this file is only read as data. "
                "Write the value itself, or move the line to a file that you pass as --recipe."
            )

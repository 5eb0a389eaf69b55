"""Why a case failed, in one line."""

import torch

from ..errors import InputError
from .inputs import Input


def cause_of(error: Exception, item: Input) -> str:
    """Without the input's path, as the row names it."""
    # A reader's error is wrapped in one that blames the file.
    behind = error.__cause__ if isinstance(error, InputError) else error
    if isinstance(behind, torch.OutOfMemoryError):
        return "the GPU ran out of memory; free some, or use --device cpu"
    if isinstance(behind, MemoryError):
        return "the computer ran out of memory; close other programs, or crop the image"
    if isinstance(behind, PermissionError):
        return f"it cannot be opened ({behind.strerror}); get permission to read it"
    text = " ".join(str(error).split("\n"))
    if isinstance(error, InputError):
        return text.removeprefix(f"{item.source}: ")
    return f"dgseg met an error that it does not expect ({type(error).__name__}: {text}); please report it"

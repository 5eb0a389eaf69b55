"""Listing the files that a batch is given, with whatever stands in the way."""

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ..images.names import is_run_folder

# Archives and drives bring these along, and only an administrator may open some of them.
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN"})


@dataclass
class Search:
    """What lies in some files and folders, without hidden files and nested training runs.

    Attributes:
        files: each once, however many links lead to its folder.
        closed_folders: the folders that cannot be listed, each with the cause.
        dead_ends: broken links and whatever else is neither a file nor a folder, each with the cause.
    """

    files: list[Path] = field(default_factory=list)
    closed_folders: dict[Path, str] = field(default_factory=dict)
    dead_ends: dict[Path, str] = field(default_factory=dict)


def search(given: Sequence[Path]) -> Search:
    found = Search()
    seen: set[Path] = set()
    real_folder = cache(_real)
    waiting = deque(sorted(given, key=os.path.islink))
    while waiting:
        path = waiting.popleft()
        is_folder = os.path.isdir(path)
        place = real_folder(path) if is_folder else real_folder(path.parent) / path.name
        if place in seen:
            continue
        seen.add(place)
        if is_folder:
            try:
                _queue_entries(path, waiting)
            except OSError as error:
                found.closed_folders[path] = (
                    f"the folder cannot be opened ({error.strerror}); get permission to read it, or move it away"
                )
        elif os.path.isfile(path):
            found.files.append(path)
        else:
            found.dead_ends[path] = _why_unreachable(path)
    found.files.sort()
    return found


def _queue_entries(folder: Path, waiting: deque[Path]) -> None:
    # A folder that may be listed but not entered would otherwise fail once for each of its files.
    os.stat(os.path.join(folder, os.curdir))
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if name.startswith(".") or name in _SYSTEM_FOLDERS or (os.path.isdir(path) and is_run_folder(path)):
            continue
        if not os.path.islink(path):
            waiting.appendleft(path)
        elif not any(_real(above).is_relative_to(_real(path)) for above in path.parents):
            # A link that leads back up is left out. The others go last, so that a folder keeps its own name.
            waiting.append(path)


def _why_unreachable(path: Path) -> str:
    if os.path.islink(path):
        return f"it is a link to {os.readlink(path)}, which cannot be reached; restore that, or remove the link"
    return "it is no ordinary file; replace it with the image, or remove it"


def _real(path: Path) -> Path:
    # `Path.resolve` would raise on a loop of links.
    return Path(os.path.realpath(path))

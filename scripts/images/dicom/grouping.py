"""Which DICOM files belong together. Mostly those of one folder and one series UID; this mends the exceptions."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .frames import Contents, Frame, Instance, read_contents
from .geometry import why_no_grid
from .opening import is_dicom_file
from .stacks import grouped

_INDEX_NAMES = ("DICOMDIR", "DIRFILE")
# A file this small may be a slice that was cut before anything showed it to be DICOM.
_MAX_STUB_BYTES = 132
_STUB = "it is empty, or nearly; copy or export it again"
# So many lone slices that are alike make a stack, even if each has a series number of its own.
_MIN_RENUMBERED_SLICES = 4


@dataclass(eq=False)
class Group:
    """The files of one series, strays included, and the damaged files that belong with them."""

    folder: Path
    files: list[Contents]
    damaged: list[Instance] = field(default_factory=list)

    @property
    def first(self) -> Instance:
        return next((one for one in self.files if one.frames), self.files[0]).instance

    @property
    def slices(self) -> list[Frame]:
        return [frame for one in self.files for frame in one.frames if frame.is_placed and not frame.is_photo]


def group_files(files: Iterable[Path]) -> tuple[list[Group], dict[Path, str]]:
    """The groups, and the damaged files that belong to none, each with its cause."""
    found = [contents for file in dict.fromkeys(files) if (contents := _read(file))]
    groups: list[Group] = []
    left: list[Instance] = []
    for in_folder in grouped(found, lambda one: one.instance.file.parent):
        whole = [one for one in in_folder if not one.instance.damage]
        by_series = grouped(whole, lambda one: one.instance.series_uid or one.instance.series_number)
        in_groups = _join_split_uids([Group(in_folder[0].instance.file.parent, members) for members in by_series])
        left += _hand_out([one.instance for one in in_folder if one.instance.damage], in_groups)
        groups += in_groups
    groups = _join_folders(groups)
    spread = {group.first.series_uid: group for group in groups if group.folder != group.first.file.parent}
    unreadable = {}
    for instance in left:
        if instance.series_uid in spread:
            spread[instance.series_uid].damaged.append(instance)
        elif instance.damage != _STUB:
            unreadable[instance.file] = instance.damage
    return groups, unreadable


def _read(file: Path) -> Contents | None:
    if file.name.upper() in _INDEX_NAMES:
        return None
    try:
        if is_dicom_file(file):
            return read_contents(file)
        is_stub = file.is_file() and file.stat().st_size < _MAX_STUB_BYTES
        return Contents(Instance(file, damage=_STUB)) if is_stub else None
    except OSError as error:
        return Contents(Instance(file, damage=f"it cannot be opened ({error.strerror}); check its permissions"))


def _joined(groups: Sequence[Group]) -> Group:
    return Group(
        Path(os.path.commonpath([group.folder for group in groups])),
        [one for group in groups for one in group.files],
        [instance for group in groups for instance in group.damaged],
    )


def _join_split_uids(groups: list[Group]) -> list[Group]:
    """Some anonymisers give each slice a series UID of its own, or start a new one in the middle of a series."""

    def layout(group: Group) -> object:
        if not (slices := group.slices):
            return group
        first = slices[0]
        directions = tuple(round(value, 2) for value in first.directions)
        return first.instance.modality, first.instance.description, first.size, first.pixel_mm, directions

    joined = []
    for alike in grouped(groups, layout):
        numbered = grouped(alike, lambda group: group.first.series_number)
        if len(numbered) == len(alike) >= _MIN_RENUMBERED_SLICES and _are_lone_slices(alike):
            numbered = [alike]
        for pieces in numbered:
            is_one = len(pieces) > 1 and (_are_lone_slices(pieces) or _continue_each_other(pieces))
            joined += [_joined(pieces)] if is_one else pieces
    return joined


def _are_lone_slices(groups: Sequence[Group]) -> bool:
    return all(len({frame.position for frame in group.slices}) == 1 for group in groups)


def _continue_each_other(groups: Sequence[Group]) -> bool:
    slices = _joined(groups).slices
    return len({frame.instance.patient for frame in slices}) == 1 and not why_no_grid(slices)


def _join_folders(groups: list[Group]) -> list[Group]:
    """Exports that cap the number of files in a folder spread a series over several."""
    joined = []
    for same in grouped(groups, lambda group: (group.first.series_uid or group, group.first.patient)):
        if len(same) == 1:
            joined += same
            continue
        uids_at = defaultdict(set)
        for frame in (frame for group in same for frame in group.slices):
            uids_at[frame.position].add(frame.instance.uid)
        # A folder with every position is a copy of the series, and a case of its own.
        pieces = [group for group in same if 0 < len({frame.position for frame in group.slices}) < len(uids_at)]
        if len(pieces) > 1 and all(len(uids) == 1 for uids in uids_at.values()):
            joined += [_joined(pieces), *(group for group in same if group not in pieces)]
        else:
            joined += same
    return joined


def _hand_out(damaged: Sequence[Instance], groups: Sequence[Group]) -> list[Instance]:
    """Give each damaged file of a folder to the stack that it is a slice of, and return the others."""
    if not damaged:
        return []
    stacks = [group for group in groups if group.slices]
    by_uid = {one.instance.series_uid: group for group in stacks for one in group.files if one.instance.series_uid}
    # Where a file's header is lost too, it can only be told to belong to the one stack of slice files in its folder.
    only = stacks[0] if len(stacks) == 1 and len(stacks[0].files) > 1 else None
    patterns = {_name_pattern(one.instance.file) for one in only.files} if only else set()
    has_uid_per_slice = len(by_uid) > 1
    left = []
    for instance in damaged:
        owner = by_uid.get(instance.series_uid)
        if not owner and only and (has_uid_per_slice or not instance.pixel_bytes):
            is_alike = instance.class_uid == only.first.class_uid or _name_pattern(instance.file) in patterns
            owner = only if is_alike else None
        if owner:
            owner.damaged.append(instance)
        else:
            left.append(instance)
    return left


def _name_pattern(file: Path) -> str:
    return re.sub(r"\d+", "#", file.name)

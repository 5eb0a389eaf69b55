"""The cases among DICOM files, and their names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from .copies import find_copies, is_broken_copy
from .frames import NOT_DICOM, Frame, Instance
from .geometry import affine_lps
from .grouping import Group, group_files
from .opening import SUFFIXES, is_dicom_file
from .stacks import COLOUR_PICTURE, Stack, find_stacks, grouped

__all__ = ["DicomSeries", "find_series", "is_dicom_file", "only_series"]

_NOT_AN_IMAGE = "not an image series"
_MOST_SERIES_LISTED = 5


@dataclass(frozen=True)
class DicomSeries:
    """One case: a stack of slices sorted by position, a photograph, or files that are no image.

    Attributes:
        path: unique to the case. It is the folder; a made-up `series_<number>` below it, where the folder holds
            several series; or the file that is a case by itself. Where a series or a file holds several stacks,
            each stack's name is added.
        instances: its files. Only a file that holds several stacks belongs to several cases.
        set_aside: the files of the series that are no part of its image, each with the reason.
        fault: why it cannot be read although its frames may form a grid, or "".
    """

    path: Path
    instances: tuple[Instance, ...] = field(repr=False)
    stack: Stack = field(repr=False)
    set_aside: dict[Path, str] = field(default_factory=dict, compare=False)
    fault: str = ""

    def __str__(self) -> str:
        return str(self.path)

    @property
    def frames(self) -> tuple[Frame, ...]:
        return self.stack.frames

    @property
    def files(self) -> list[Path]:
        return [instance.file for instance in self.instances]

    @property
    def kind(self) -> str:
        """Either "volume" or "photo"."""
        return "photo" if self.frames and all(frame.is_photo for frame in self.frames) else "volume"

    @property
    def is_image(self) -> bool:
        """False for segmentations, reports, structure sets and the like."""
        return bool(self.frames)

    @property
    def is_whole_file(self) -> bool:
        """True for one file that is more than a slice of some series: a volume, a photograph, or no image."""
        return len(self.instances) == 1 and (self.instances[0].frame_count != 1 or self.kind == "photo")

    def matches(self, wanted: str) -> bool:
        """Whether `wanted` is its series number, UID or description, or the last part of its path."""
        first = self.instances[0]
        names = (first.series_number, first.series_uid, first.description, self.path.name if self.stack.name else "")
        return wanted.strip().casefold() in (name.strip().casefold() for name in names if name)

    def reason_to_skip(self, axial_t2: bool) -> str:
        return self.stack.unsuitable or (self.stack.not_axial_t2 if axial_t2 else "")

    def refuse_if_unreadable(self) -> None:
        if self.fault:
            raise InputError(self.fault)
        is_one_image = len(self.frames) == 1 if self.kind == "photo" else not any(f.is_colour for f in self.frames)
        if not (self.is_image and is_one_image):
            raise InputError(f"it is {self.stack.unsuitable or COLOUR_PICTURE}")

    def affine_lps(self) -> np.ndarray:
        """The series' grid; a series that does not form one is refused."""
        self.refuse_if_unreadable()
        return affine_lps(self.frames)


def find_series(files: Iterable[Path]) -> tuple[list[DicomSeries], dict[Path, str]]:
    """The series among `files`, and the DICOM files that cannot be read, each with its cause.

    Index files, and files that are not DICOM, are passed over. A damaged slice is not listed as unreadable: its
    series fails on reading, and names it.
    """
    groups, unreadable = group_files(files)
    found = []
    for in_folder in grouped(groups, lambda group: group.folder):
        for group, path in zip(in_folder, _paths(in_folder), strict=True):
            found += _cases(group, path)
    return found, unreadable


def only_series(folder_or_file: Path) -> DicomSeries:
    """The one image in a file or folder. Localisers, reports and the like may lie beside it."""
    is_folder = folder_or_file.is_dir()
    series, unreadable = find_series(_files_in(folder_or_file, "[!.]*") if is_folder else [folder_or_file])
    if is_folder and not any(one.is_image for one in series):
        series, unreadable = find_series(_files_in(folder_or_file, "**/[!.]*"))
    images = [one for one in series if one.is_image]
    for file, cause in unreadable.items():
        # A damaged image may be the one that is meant. Junk beside an image is not.
        if cause != NOT_DICOM or not images:
            raise InputError(f"{file.name}: {cause}" if is_folder else cause)
    candidates = [one for one in images if not one.stack.unsuitable] or images or series
    if not candidates:
        raise InputError("it holds no DICOM series" if is_folder else "it is no DICOM image")
    if len(candidates) > 1:
        listed = ", ".join(one.path.name for one in candidates[:_MOST_SERIES_LISTED])
        raise InputError(
            f"it holds {len(candidates)} DICOM series or stacks, such as {listed}; exactly one is needed here, "
            "while `dgseg predict` makes a case of each"
        )
    if not (is_folder or candidates[0].is_whole_file):
        raise InputError("it is one DICOM slice; give the folder that holds its series")
    return candidates[0]


def _files_in(folder: Path, pattern: str) -> list[Path]:
    return [file for file in sorted(folder.glob(pattern)) if file.is_file()]


def _paths(groups: Sequence[Group]) -> list[Path]:
    """A path for each series of one folder."""
    folder = groups[0].folder
    if len(groups) == 1:
        return [folder]
    counts = Counter(group.first.series_number for group in groups)
    by_uid = sorted(groups, key=lambda group: group.first.series_uid)
    ranks = {group: rank for rank, group in enumerate(by_uid, start=1)}
    numbers = [group.first.series_number for group in groups]
    return [
        folder / (f"series_{number}" if counts[number] == 1 else f"series_{number}_{ranks[group]}")
        for group, number in zip(groups, numbers, strict=True)
    ]


def _cases(group: Group, path: Path) -> list[DicomSeries]:
    set_aside = find_copies(group.files)
    frames = [frame for one in group.files if one.instance.file not in set_aside for frame in one.frames]
    if not frames:
        return [_placed(DicomSeries(path, tuple(one.instance for one in group.files), Stack((), "", _NOT_AN_IMAGE)))]
    stacks, strays = find_stacks(frames)
    set_aside |= strays | {one.instance.file: "not an image" for one in group.files if not one.frames}
    lost = [instance for instance in group.damaged if not is_broken_copy(instance, group.files)]
    set_aside |= dict.fromkeys((instance.file for instance in group.damaged), "a damaged copy of another file")
    set_aside |= {instance.file: instance.damage for instance in lost}
    fault = _describe_lost(lost) or _missing_parts(frames)
    cases = [
        _placed(DicomSeries(path, tuple(dict.fromkeys(frame.instance for frame in stack.frames)), stack, fault=fault))
        for stack in stacks
    ]
    return [replace(cases[0], set_aside=set_aside), *cases[1:]]


def _placed(series: DicomSeries) -> DicomSeries:
    """With its own path, in place of that of the whole series."""
    name, path = series.stack.name, series.path
    if not series.is_whole_file:
        is_folder = path in series.files[0].parents
        return replace(series, path=path / name if is_folder or not name else path.with_name(f"{path.name}_{name}"))
    file = series.files[0]
    if series.instances[0].frame_count == len(series.frames) or not name:
        return replace(series, path=file)
    suffix = file.suffix if file.suffix.lower() in SUFFIXES else ""
    return replace(series, path=file.with_name(f"{file.name.removesuffix(suffix)}_{name}{suffix}"))


def _describe_lost(lost: Sequence[Instance]) -> str:
    if not lost:
        return ""
    others = f" ({len(lost) - 1} more of its files cannot be read either)" if len(lost) > 1 else ""
    return f"its file {lost[0].file.name} cannot be read: {lost[0].damage}{others}"


def _missing_parts(frames: Sequence[Frame]) -> str:
    """A concatenation that lacks its first or last file would still form a grid."""
    present = Counter(instance.concatenation for instance in {frame.instance for frame in frames})
    for (uid, total), count in present.items():
        if uid and count < total:
            return f"its image is spread over {total} files, of which {count} are here; give a folder with all of them"
    return ""

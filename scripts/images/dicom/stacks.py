"""Parting the frames of one series into stacks, leaving out the strays, and judging each stack."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydicom import uid

from .contrast import NAMED_T2, has_t2_timing, whole_word, why_another_sequence, why_not_t2_weighted
from .frames import Frame
from .geometry import are_parallel, count_repeats, in_order, why_no_grid

Item = TypeVar("Item")
COLOUR_PICTURE = "a colour picture"
# So few frames are a reference image, if they lie beside a stack that is more than twice as large.
_MAX_STRAY_FRAMES = 3
# More orientations than this are views around an axis, not stacks.
_MAX_ORIENTATIONS = 32
_MAX_T2_ECHOES = 2
# A camera may keep a stereo pair or a few fields in one file; more frames are a film.
_MAX_PHOTOS_IN_FILE = 8
_MIN_DIAGNOSTIC_SLICES, _MAX_DIAGNOSTIC_THICKNESS_MM = 10, 5.0
_NAMED_LOCALISER = re.compile("locali[sz]er|scout|survey", re.IGNORECASE)
_MAYBE_NAMED_LOCALISER = whole_word("[a-z]*locali[a-z]*|loc")
_NAMED_SINGLE_SHOT = whole_word("haste|ssfse|ssh|trufi")


@dataclass(frozen=True)
class Stack:
    """The frames of one case.

    Attributes:
        name: tells it from the other stacks of its series; "" if there are none.
        unsuitable: why no task takes it unless asked to, or "".
        not_axial_t2: why it is no axial T2 scan, or "".
    """

    frames: tuple[Frame, ...]
    name: str = ""
    unsuitable: str = ""
    not_axial_t2: str = ""


def find_stacks(frames: Sequence[Frame]) -> tuple[list[Stack], dict[Path, str]]:
    """The stacks among the frames of one series, and the files that have a frame in none, each with the reason."""
    if all(frame.is_photo for frame in frames):
        return [photo for in_file in grouped(frames, lambda frame: frame.file) for photo in _photos(in_file)], {}
    reasons: dict[Path, str] = {}
    kept = list(frames)
    for reason, is_stray in _STRAY_KINDS.items():
        strays, others = [frame for frame in kept if is_stray(frame)], [frame for frame in kept if not is_stray(frame)]
        if _outweigh(others, strays):
            reasons |= dict.fromkeys((frame.file for frame in strays), reason)
            kept = others
    unsuitable = _why_unsuitable(kept)
    is_diffusion = any(frame.contrast.is_diffusion for frame in kept)
    parts = _parts(kept) if why_no_grid(kept) and not (unsuitable or is_diffusion) else [kept]
    t2_echoes = {part[0].contrast.echo_ms for part in parts if has_t2_timing(part[0].contrast)}
    for_mapping = "one of many echoes of a mapping series" if len(t2_echoes) > _MAX_T2_ECHOES else ""
    stacks = [
        Stack(in_order(part), name, unsuitable, _why_not_axial_t2(part) or for_mapping)
        for part, name in zip(parts, _names(parts), strict=True)
    ]
    used = {frame.file for part in parts for frame in part}
    unused = (frame.file for frame in frames if frame.file not in used)
    return stacks, {file: reasons.get(file, "a reference image that is no part of the stack") for file in unused}


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _is_capture(frame: Frame) -> bool:
    return frame.is_photo or (frame.instance.class_uid == uid.SecondaryCaptureImageStorage and not frame.is_placed)


def _is_marked_localiser(frame: Frame) -> bool:
    return "LOCALIZER" in frame.contrast.types


_STRAY_KINDS: dict[str, Callable[[Frame], bool]] = {
    COLOUR_PICTURE: lambda frame: frame.is_colour,
    "a screen capture": _is_capture,
    "a localiser": _is_marked_localiser,
    "a computed map": lambda frame: frame.contrast.is_map,
    "a phase, real or imaginary image": lambda frame: frame.contrast.is_complex_part,
}


def _outweigh(frames: Sequence[Frame], strays: Sequence[Frame]) -> bool:
    """Whether these frames are the series. One grey reference image does not make a colour series grey."""
    return bool(frames) and (len(frames) > _MAX_STRAY_FRAMES or len(frames) >= len(strays))


def _photos(frames: Sequence[Frame]) -> list[Stack]:
    if len(frames) > 1 and (len(frames) > _MAX_PHOTOS_IN_FILE or frames[0].instance.modality != "OP"):
        return [Stack(tuple(frames), unsuitable=f"a film of {len(frames)} frames")]
    return [
        Stack((frame,), f"frame_{frame.index + 1}" if len(frames) > 1 else "", not_axial_t2="not an MR series")
        for frame in frames
    ]


def _parts(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The stacks among frames that form no grid together. What cannot be told apart stays together, and fails."""
    unplaced = [frame for frame in frames if not frame.is_placed]
    # A slice that lost its position must not go missing in silence.
    if any("SECONDARY" not in frame.contrast.types for frame in unplaced) or len(unplaced) == len(frames):
        return [list(frames)]
    orientations = _by_orientation([frame for frame in frames if frame.is_placed])
    if max(map(len, orientations)) == 1 or len(orientations) > _MAX_ORIENTATIONS:
        return [list(frames)]
    return [part for parallel in _without_strays(orientations) for part in _parallel_parts(parallel)]


def _parallel_parts(frames: list[Frame]) -> list[list[Frame]]:
    if not why_no_grid(frames):
        return [frames]
    variants = _without_strays(grouped(frames, _variant))
    kept = [frame for variant in variants for frame in variant]
    # Variants that merely follow one another are pieces of one scan, and no case each.
    are_stacks = count_repeats(kept) or len({(frame.stack_id, frame.instance.series_number) for frame in kept}) > 1
    return variants if are_stacks and max(map(len, variants)) > 1 else [kept]


def _variant(frame: Frame) -> Hashable:
    layout = frame.size, tuple(round(length, 3) for length in frame.pixel_mm)
    return layout, frame.stack_id, frame.instance.series_number, frame.contrast.echo_ms, frame.contrast.types


def _by_orientation(frames: Sequence[Frame]) -> list[list[Frame]]:
    groups: list[list[Frame]] = []
    for frame in frames:
        group = next((group for group in groups[:_MAX_ORIENTATIONS] if are_parallel(group[0], frame)), None)
        if group:
            group.append(frame)
        else:
            groups.append([frame])
    return groups


def _without_strays(groups: list[list[Frame]]) -> list[list[Frame]]:
    largest = max(map(len, groups))
    return [group for group in groups if len(group) > _MAX_STRAY_FRAMES or 2 * len(group) >= largest]


def _names(parts: Sequence[Sequence[Frame]]) -> list[str]:
    if len(parts) == 1:
        return [""]
    planes = [_plane(part[0]) for part in parts]
    echoes = [f"echo_{part[0].contrast.echo_ms:.0f}ms" for part in parts]
    numbers = [f"stack_{number}" for number in range(1, len(parts) + 1)]
    return next(names for names in (planes, echoes, numbers) if len(set(names)) == len(parts))


def _plane(frame: Frame) -> str:
    return ("sagittal", "coronal", "axial")[int(np.abs(frame.normal).argmax())]


def _why_unsuitable(frames: Sequence[Frame]) -> str:
    if any(map(_is_marked_localiser, frames)) or _is_named_localiser(frames):
        return "a localiser"
    if any(frame.is_colour for frame in frames):
        return COLOUR_PICTURE
    if any(map(_is_capture, frames)):
        return "a screen capture"
    return "a mosaic of slices; convert it to NIfTI first" if "MOSAIC" in frames[0].contrast.types else ""


def _is_named_localiser(frames: Sequence[Frame]) -> bool:
    """A description can name a localiser, or the purpose of a scan: "AX T2 FSE prostate localization"."""
    description = frames[0].instance.description
    is_named = _NAMED_LOCALISER.search(description)
    if not (is_named or _MAYBE_NAMED_LOCALISER.search(description)):
        return False
    orientations = _by_orientation([frame for frame in frames if frame.is_placed])
    if not orientations or len(_without_strays(orientations)) > 1:
        return True
    is_named_t2 = NAMED_T2.search(description) and not _NAMED_SINGLE_SHOT.search(description)
    is_fine = len(frames) >= _MIN_DIAGNOSTIC_SLICES and frames[0].thickness_mm <= _MAX_DIAGNOSTIC_THICKNESS_MM
    return not (is_named_t2 and is_fine) if is_named else not (is_named_t2 or is_fine)


def _why_not_axial_t2(frames: Sequence[Frame]) -> str:
    first, description = frames[0], frames[0].instance.description
    if first.instance.modality != "MR":
        return "not an MR series"
    if reason := why_another_sequence([frame.contrast for frame in frames], description):
        return reason
    if first.directions and _plane(first) != "axial":
        return f"a {_plane(first)} series"
    return why_not_t2_weighted(first.contrast, description)

"""Turning named segments into a task's mask."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from ...errors import InputError
from ...model.task import Task, plain_name
from ..declarations import how_to_declare
from .stored import Segment, StoredLabel

_DEFAULT_NAME = re.compile(r"(new)?(segment|segmentation|seg|label|class|roi|mask|region)?\d*")
_BACKGROUND = frozenset({"background"})
IGNORE_NAME = "ignore"
# As shares of the smaller segment: below the first, two outlines only touch; above the second, one lies in the other.
_TOUCHING_SHARE, _INSIDE_SHARE = 0.1, 0.9
_SURROUNDED_SHARE = 0.6  # of the voxels around a segment
Known = Mapping[str, frozenset[str]]


def bare_values(label: StoredLabel, known: Known) -> np.ndarray | None:
    """The file's values, if they are all that it says: it has no names, or only default ones on one layer."""
    if label.values is not None:
        return label.values
    if any(segment.position or not _is_default(segment, known) for segment in label.segments):
        return None
    values = np.zeros(np.prod(label.shape), np.int32)
    for segment in label.segments:
        if values[segment.voxels].any():
            return None
        values[segment.voxels] = segment.value
    return values.reshape(label.shape, order="F")


def paint_segments(label: StoredLabel, task: Task, known: Known) -> tuple[np.ndarray, list[str]]:
    """The mask, and notes on what was not read by its name."""
    named = [segment for segment in label.segments if plain_name(segment.name) in known]
    others = [segment for segment in label.segments if segment not in named and segment.voxels.size]
    default = [segment for segment in others if _is_default(segment, known)]
    unknown = [segment.name for segment in others if segment not in default]
    _refuse_unknown_names(unknown, named, task)
    meanings = {segment: known[plain_name(segment.name)] for segment in named}
    by_value = {segment: _label_by_value(segment, meanings, task) for segment in default}
    meanings |= {segment: frozenset([found]) for segment, found in by_value.items()}
    regions = defaultdict(list)
    for segment, labels in meanings.items():
        if labels != _BACKGROUND and segment.voxels.size:
            regions[_label_to_paint(segment, meanings, task)].append(segment.voxels)
    merged = {name: np.unique(np.concatenate(parts)) for name, parts in regions.items() if name is not None}
    _refuse_doubtful_overlaps(merged, task)
    mask = np.zeros(np.prod(label.shape), np.uint8)
    # What is deeper in the structures, or else smaller, is painted last and so wins where segments overlap.
    for name in sorted(merged, key=lambda name: (len(task.structures_holding(name)), -merged[name].size, name)):
        mask[merged[name]] = task.label_values[name]
    for segment in (segment for segment in others if segment.name in unknown):
        _refuse_hole(segment, mask, label.shape, task)
    notes = [f"Left out the segment '{name}', a name that the {task.name} task does not know" for name in unknown]
    notes += [f"Read '{segment.name}' by its value, as {found}" for segment, found in by_value.items() if named]
    return mask.reshape(label.shape, order="F"), notes


def _refuse_hole(segment: Segment, mask: np.ndarray, shape: tuple[int, ...], task: Task) -> None:
    """A tumour painted on its organ's own layer takes those voxels from the organ. `mask` is flat."""
    uncovered = segment.voxels[mask[segment.voxels] == 0]
    if uncovered.size < _INSIDE_SHARE * segment.voxels.size:
        return
    in_plane_steps = np.array([-1, 1, -shape[0], shape[0]])
    around = np.setdiff1d((uncovered[:, None] + in_plane_steps).clip(0, mask.size - 1), uncovered)
    if around.size and np.mean(mask[around] > 0) > _SURROUNDED_SHARE:
        outer = next(name for name, value in task.label_values.items() if value == mask[around].max())
        declaration = how_to_declare(f"other_names: {{{outer}: [{segment.name}]}}")
        raise InputError(
            f"its segment '{segment.name}' lies within the {outer}, and leaving it out would leave a hole. If it is "
            f"part of it, {declaration}; if not, put it under background"
        )


def _is_default(segment: Segment, known: Known) -> bool:
    name = plain_name(segment.name)
    return name not in known and bool(_DEFAULT_NAME.fullmatch(name))


def _refuse_unknown_names(unknown: Sequence[str], named: Sequence[Segment], task: Task) -> None:
    if IGNORE_NAME in map(plain_name, unknown):
        raise InputError("it marks a region to ignore, which dgseg cannot do yet. Outline it, or leave the case out")
    if unknown and all(plain_name(segment.name) == "background" for segment in named):
        wanted = ", ".join(dict.fromkeys([*list(task.labels)[1:], *task.structures]))
        example = f"other_names: {{{next(iter(task.structures))}: [{unknown[0]}]}}"
        raise InputError(
            f"it names {', '.join(map(repr, unknown))}, and the {task.name} task knows none of these names (it has "
            f"{wanted}). Rename the segments, or say what they are: {how_to_declare(example)}, or in the task"
        )


def _label_by_value(segment: Segment, named: Mapping[Segment, frozenset[str]], task: Task) -> str:
    by_value = {value: label for label, values in task.labels.items() for value in values}
    label = by_value.get(segment.value)
    if label is None:
        doubt = f"the value {segment.value}, which the {task.name} task does not list"
    elif by_value.get(segment.position or segment.value) != label:
        doubt = "a value that each layer counts anew"
    elif any(by_value.get(other.value) not in labels for other, labels in named.items() if labels != _BACKGROUND):
        doubt = "a value, in a file whose other values do not follow the task's"
    else:
        return label
    raise InputError(f"its segment '{segment.name}' has only a default name and {doubt}. Give it a real name")


def _label_to_paint(segment: Segment, meanings: Mapping[Segment, frozenset[str]], task: Task) -> str | None:
    """A segment named after a structure is the label that the file's narrower segments leave over.

    None where they leave nothing over: a whole gland adds nothing to its two zones.
    """
    labels = meanings[segment]
    narrower = [(other, inner) for other, inner in meanings.items() if inner < labels]
    left_over = labels.difference(*(inner for _, inner in narrower))
    candidates = sorted(left_over or labels)
    outermost = [label for label in candidates if not any(task.is_nested(label, other) for other in candidates)]
    if len(outermost) == 1:
        return outermost[0]
    if not left_over and any(other.voxels.size for other, _ in narrower):
        return None
    raise InputError(f"its segment '{segment.name}' may be {' or '.join(outermost)}. Give each a segment of its own")


def _refuse_doubtful_overlaps(regions: Mapping[str, np.ndarray], task: Task) -> None:
    for smaller, larger in combinations(sorted(regions, key=lambda name: regions[name].size), 2):
        small, large = regions[smaller], regions[larger]
        if task.is_nested(smaller, larger) or small[0] > large[-1] or large[0] > small[-1]:
            continue
        share = np.isin(small, large, assume_unique=True).mean()
        if not task.is_nested(larger, smaller):
            if _TOUCHING_SHARE < share < _INSIDE_SHARE:
                raise InputError(
                    f"{share:.0%} of its {smaller} is {larger} too, and a voxel can have only one label. "
                    "Remove the overlap, or nest the two under structures in the task"
                )
        elif share >= _INSIDE_SHARE and small.size < large.size:
            raise InputError(f"its {larger} surrounds its {smaller}, so their names look swapped. Rename the segments")

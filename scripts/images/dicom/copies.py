"""Finding the files of a series that are there twice."""

import filecmp
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import InputError
from .decoding import decode
from .frames import Contents, Instance

# Larger files are not decoded just to compare them.
_MAX_COMPARED_VOXELS = 2**26


def find_copies(files: Sequence[Contents]) -> dict[Path, str]:
    """Each file that repeats another one's pixels at the same place, with the reason to set it aside."""
    # A copy's name is the longer one, as in "IM1 (2)".
    images = sorted((one for one in files if one.frames), key=lambda one: len(one.instance.file.name))
    counts = Counter(map(_place, images))
    # Where most places repeat it is a 4D series, whose files are too many to compare without a further sign.
    repeats_are_rare = 2 * sum(count > 1 for count in counts.values()) < len(counts)
    originals: dict[tuple[object, ...], Contents] = {}
    copies = {}
    for one in images:
        signs = [("uid", one.instance.uid)]
        if one.frames[0].is_placed:
            signs.append(("number", "" if repeats_are_rare else one.instance.number))
        earlier = [originals.setdefault((_place(one), sign), one) for sign in signs]
        original = next((other for other in earlier if other is not one), None)
        if original and _same_pixels(original, one):
            copies[one.instance.file] = f"a second copy of {original.instance.file.name}"
    return copies


def is_broken_copy(damaged: Instance, files: Sequence[Contents]) -> bool:
    """Whether the series has the same file whole. Some anonymisers give all files one UID, which shows nothing."""
    return bool(damaged.uid) and sum(one.instance.uid == damaged.uid for one in files if one.frames) == 1


def _place(one: Contents) -> tuple[object, ...]:
    first = one.frames[0]
    return one.instance.patient, len(one.frames), first.size, first.position, first.directions, first.contrast


def _same_pixels(one: Contents, other: Contents) -> bool:
    if filecmp.cmp(one.instance.file, other.instance.file, shallow=False):
        return True
    if np.prod(one.frames[0].size) * len(one.frames) > _MAX_COMPARED_VOXELS:
        return False
    try:
        return np.array_equal(decode(one.instance.file), decode(other.instance.file))
    except InputError:
        return False

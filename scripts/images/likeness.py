"""Recognising an image again after it was rescaled, cropped, padded, mirrored, turned or saved another way.

A likeness lists an image's most marked spots. Two images are copies if many spots look alike and one stretch and shift
lays them on each other. Two frames of one cine or dynamic series can pass that test too, as most of the body is the
same in both.
"""

import base64
import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from .scan import Scan
from .spots import WAVES, Spots, find_spots

# Likenesses are stored with models, so a change to how spots are found or packed needs a new prefix.
_PREFIX = "1:"
_SPOTS = 186  # of 8 bytes each, which makes 2 kB of text
_SIGNS = WAVES**2 - 1
_PLACE_STEPS = 256
_TURNS = list(itertools.product((False, True), repeat=3))  # mirror X, mirror Y, swap the axes

# The index finds a spot by any of several halves of its signs. Images are compared if they share a few such spots.
_HALVES = 8
_MIN_SHARED_SPOTS = 3
_MAX_DIFFERENT_SIGNS_IF_SHARED, _MAX_DIFFERENT_SIGNS_IF_PAIRED = 5, 10
_PROPOSING_PAIRS = 16
_MAX_STRETCH = 6.0
_PLACE_TOLERANCE = 2 / _PLACE_STEPS
# Only the middle of the overlap counts: one camera prints the same marks and text round every picture.
_MIDDLE_SHARE = 0.7
_MIN_FITTING_SPOTS, _MIN_FITTING_SHARE = 8, 0.12


def likeness(scan: Scan) -> str:
    """About 2 kB of text that `is_copy` and `copies_among` compare. It holds no pixel values."""
    spots = find_spots(scan, _SPOTS)
    places = (spots.places * _PLACE_STEPS).astype(np.uint8)
    packed = np.hstack([np.packbits(spots.signs.reshape(-1, WAVES**2)[:, 1:], axis=1), places])
    return _PREFIX + base64.b64encode(packed.tobytes()).decode()


def copies_among(likenesses: Sequence[str]) -> list[tuple[int, int]]:
    """The positions (earlier, later) of every two images that are copies of each other, in order."""
    index = _Index(likenesses)
    return sorted((earlier, later) for later, one in enumerate(likenesses) for earlier in index.copies_of(one, later))


def is_copy(likeness: str, known: Sequence[str]) -> bool:
    """Whether the image is a copy of any of the known ones."""
    return next(_last_index(tuple(known)).copies_of(likeness, len(known)), None) is not None


class _Index:
    """Finds the few images that share spots with a given one, without looking at the others."""

    def __init__(self, likenesses: Sequence[str]) -> None:
        self.spots = [_unpack(one) for one in likenesses]
        codes = [_codes(spots) for spots in self.spots]
        self.codes = np.concatenate([np.empty(0, np.uint64), *codes])
        self.owners = np.repeat(np.arange(len(codes)), [len(one) for one in codes])
        keys = _keys(self.codes)
        order = np.argsort(keys)
        self.keys, self.spot_of_key = keys[order], order // _HALVES

    def copies_of(self, likeness: str, among_first: int) -> Iterator[int]:
        spots = _unpack(likeness)
        turned = [_turned(spots, *turn) for turn in _TURNS]
        found = set()
        for image, turn in self._candidates(np.stack([_codes(one) for one in turned]), among_first):
            if image not in found and _are_copies(turned[turn], self.spots[image]):
                found.add(image)
                yield image

    def _candidates(self, codes: np.ndarray, among_first: int) -> list[tuple[int, int]]:
        """The images, each with a turn, that share enough spots with the (turns, spots) codes."""
        keys = _keys(codes.ravel())
        first, past = np.searchsorted(self.keys, keys), np.searchsorted(self.keys, keys, "right")
        hits = past - first
        mine = np.repeat(np.arange(len(keys)) // _HALVES, hits)
        theirs = self.spot_of_key[np.repeat(past - hits.cumsum(), hits) + np.arange(hits.sum())]
        alike = np.bitwise_count(codes.ravel()[mine] ^ self.codes[theirs]) <= _MAX_DIFFERENT_SIGNS_IF_SHARED
        alike &= self.owners[theirs] < among_first
        images, mine = np.divmod(np.unique(self.owners[theirs[alike]] * codes.size + mine[alike]), codes.size or 1)
        pairs, shared = np.unique(images * len(codes) + mine // (codes.shape[1] or 1), return_counts=True)
        return [divmod(pair, len(codes)) for pair in pairs[shared >= _MIN_SHARED_SPOTS].tolist()]


_last_index = functools.lru_cache(maxsize=1)(_Index)


def _unpack(likeness: str) -> Spots:
    content = base64.b64decode(likeness.removeprefix(_PREFIX)) if likeness.startswith(_PREFIX) else b""
    packed = np.frombuffer(content, np.uint8).reshape(-1, 8)
    signs = np.pad(np.unpackbits(packed[:, :-2], axis=1), [(0, 0), (1, 0)]).astype(bool)
    return Spots((packed[:, -2:] + 0.5) / _PLACE_STEPS, signs.reshape(-1, WAVES, WAVES))


def _turned(spots: Spots, mirror_x: bool, mirror_y: bool, swap: bool) -> Spots:
    """Mirroring an image changes the sign of its odd waves."""
    odd = np.arange(WAVES) % 2 == 1
    signs = spots.signs ^ (odd & mirror_x)[:, None] ^ (odd & mirror_y)
    places = np.where([mirror_x, mirror_y], 1 - spots.places, spots.places)
    return Spots(places[:, ::-1], signs.swapaxes(1, 2)) if swap else Spots(places, signs)


def _codes(spots: Spots) -> np.ndarray:
    """Each spot's signs as one number."""
    return spots.signs.reshape(-1, WAVES**2)[:, 1:] @ (1 << np.arange(_SIGNS, dtype=np.uint64))


@functools.cache
def _halves() -> np.ndarray:
    random = np.random.default_rng(0)
    return np.array([(1 << random.permutation(_SIGNS)[: _SIGNS // 2]).sum() for _ in range(_HALVES)], np.uint64)


def _keys(codes: np.ndarray) -> np.ndarray:
    """For each code in turn, each of its halves, marked with that half's number."""
    return (codes[:, None] & _halves() | np.arange(_HALVES, dtype=np.uint64) << _SIGNS).ravel()


def _are_copies(first: Spots, second: Spots) -> bool:
    fitting, possible = _count_fitting_spots(first, second)
    return fitting >= max(_MIN_FITTING_SPOTS, _MIN_FITTING_SHARE * possible)


def _count_fitting_spots(first: Spots, second: Spots) -> tuple[int, int]:
    """How many spots the best stretch and shift lays on their partners, and how many it could have."""
    here, there = _paired_places(first, second)
    # Every two of the most alike pairs propose a stretch and a shift along each axis.
    one, other = np.triu_indices(min(len(here), _PROPOSING_PAIRS), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        stretches = (there[one] - there[other]) / (here[one] - here[other])
    plausible = ((stretches > 1 / _MAX_STRETCH) & (stretches < _MAX_STRETCH)).all(axis=1)
    if not plausible.any():
        return 0, 0
    stretches, one = stretches[plausible, None], one[plausible, None]
    shifts = there[one] - stretches * here[one]
    fits = (np.abs(here * stretches + shifts - there) < _PLACE_TOLERANCE * np.maximum(stretches, 1)).all(axis=2)
    best = fits.sum(axis=1).argmax()
    stretch, shift = stretches[best], shifts[best]
    start, end = np.maximum(shift, 0), np.minimum(shift + stretch, 1)

    def count_in_middle(places: np.ndarray) -> int:
        return int((np.abs(2 * places - start - end) < _MIDDLE_SHARE * (end - start)).all(axis=1).sum())

    possible = min(count_in_middle(first.places * stretch + shift), count_in_middle(second.places))
    return count_in_middle(there[fits[best]]), possible


def _paired_places(first: Spots, second: Spots) -> tuple[np.ndarray, np.ndarray]:
    """The places, in each image, of spots that look more like each other than like any other; most alike first."""
    different = np.bitwise_count(_codes(first)[:, None] ^ _codes(second))
    partners, fewest = different.argmin(axis=1), different.min(axis=1)
    is_mutual = different.argmin(axis=0)[partners] == np.arange(len(partners))
    paired = np.flatnonzero(is_mutual & (fewest <= _MAX_DIFFERENT_SIGNS_IF_PAIRED))
    paired = paired[np.argsort(fewest[paired], kind="stable")]
    return first.places[paired], second.places[partners[paired]]

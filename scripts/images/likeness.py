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
from .spot_matching import are_copies
from .spots import SIGNS, WAVES, Spots, find_spots

# Likenesses are stored with models, so a change to how spots are found or packed needs new prefixes.
_VOLUME, _PHOTO = "volume1", "photo1"
_SPOTS, _BYTES_PER_SPOT = 186, 8  # its signs, then a byte for X and one for Y: 2 kB of text in all
_PLACE_STEPS = 256
_TURNS = list(itertools.product((False, True), repeat=3))

# The index finds a spot by any of several halves of its signs. Images are compared if they share a few such spots.
_HALVES = 8
_MIN_SHARED_SPOTS = 3
_MAX_DIFFERENT_SIGNS = 5


def likeness(scan: Scan) -> str:
    """About 2 kB of text that `is_copy` and `copies_among` compare. It holds no pixel values."""
    spots = find_spots(scan, _SPOTS)
    places = (spots.places * _PLACE_STEPS).astype(np.uint8)
    packed = np.hstack([np.packbits(spots.signs.reshape(-1, WAVES**2)[:, 1:], axis=1), places])
    return f"{_PHOTO if scan.is_photo else _VOLUME}:{base64.b64encode(packed.tobytes()).decode()}"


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
        codes = [spots.codes for spots in self.spots]
        self.codes = np.concatenate([np.empty(0, np.uint64), *codes])
        self.owners = np.repeat(np.arange(len(codes)), [len(one) for one in codes])
        keys, self.spot_of_key = _sorted_keys(self.codes)
        self.keys, self.repeats = np.unique(keys, return_counts=True)
        self.ends = self.repeats.cumsum()

    def copies_of(self, likeness: str, among_first: int) -> Iterator[int]:
        spots = _unpack(likeness)
        turned = [spots.turned(*turn) for turn in _TURNS]
        found = set()
        for image, turn in self._candidates(np.stack([one.codes for one in turned]), among_first):
            if image not in found and are_copies(turned[turn], self.spots[image]):
                found.add(image)
                yield image

    def _candidates(self, codes: np.ndarray, among_first: int) -> list[tuple[int, int]]:
        """The images, each with a turn, that share enough spots with the (turns, spots) codes."""
        keys, spot_of_key = _sorted_keys(codes.ravel())
        if not len(self.keys):
            return []
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        hits, past = np.where(self.keys[at] == keys, self.repeats[at], 0), self.ends[at]
        mine = np.repeat(spot_of_key, hits)
        theirs = self.spot_of_key[np.repeat(past - hits.cumsum(), hits) + np.arange(hits.sum())]
        alike = np.bitwise_count(codes.ravel()[mine] ^ self.codes[theirs]) <= _MAX_DIFFERENT_SIGNS
        alike &= self.owners[theirs] < among_first
        images, mine = np.divmod(np.unique(self.owners[theirs[alike]] * codes.size + mine[alike]), codes.size or 1)
        pairs, shared = np.unique(images * len(codes) + mine // (codes.shape[1] or 1), return_counts=True)
        return [divmod(pair, len(codes)) for pair in pairs[shared >= _MIN_SHARED_SPOTS].tolist()]


_last_index = functools.lru_cache(maxsize=1)(_Index)


def _unpack(likeness: str) -> Spots:
    prefix, _, text = likeness.partition(":")
    content = base64.b64decode(text) if prefix in (_VOLUME, _PHOTO) else b""
    packed = np.frombuffer(content, np.uint8).reshape(-1, _BYTES_PER_SPOT)
    signs = np.pad(np.unpackbits(packed[:, :-2], axis=1), [(0, 0), (1, 0)]).astype(bool)
    return Spots((packed[:, -2:] + 0.5) / _PLACE_STEPS, signs.reshape(-1, WAVES, WAVES), is_photo=prefix == _PHOTO)


@functools.cache
def _halves() -> np.ndarray:
    random = np.random.default_rng(0)
    return np.array([(1 << random.permutation(SIGNS)[: SIGNS // 2]).sum() for _ in range(_HALVES)], np.uint64)


def _sorted_keys(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each half of each code, marked with that half's number; and which code it is of."""
    keys = (codes[:, None] & _halves() | np.arange(_HALVES, dtype=np.uint64) << SIGNS).ravel()
    order = np.argsort(keys)
    return keys[order], order // _HALVES

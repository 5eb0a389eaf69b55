"""Whether two images' spots come from one picture."""

from dataclasses import dataclass

import numpy as np

from .spots import Spots

_MAX_DIFFERENT_SIGNS = 10
_PROPOSING_PAIRS = 16
_MAX_STRETCH = 6.0
_PLACE_TOLERANCE = 0.008  # as a share of the larger field's side
# Only the middle of the overlap counts: one camera prints the same marks and text round every picture.
_MIDDLE_SHARE = 0.7
_MIN_FITTING_SPOTS = 8
# A volume's spots are spread over its slices, of which a copy may keep few.
_MIN_FITTING_SHARE_OF_VOLUME, _MIN_FITTING_SHARE_OF_PHOTO = 0.12, 0.3

# A second photograph of one eye has the same spots too. But it is shifted, a little rotated, and has its own noise.
_MAX_SHIFT_IN_ONE_FRAME = 0.005
_MAX_ROTATION_DEGREES = 0.3
_MAX_DIFFERENT_SIGNS_IF_UNCHANGED, _MIN_UNCHANGED_SHARE = 1, 0.06


@dataclass(frozen=True)
class _Pairs:
    """Spots that look alike: their places in each image, and how many of their signs differ."""

    here: np.ndarray
    there: np.ndarray
    different_signs: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "_Pairs":
        return _Pairs(self.here[which], self.there[which], self.different_signs[which])


def are_copies(first: Spots, second: Spots) -> bool:
    """Whether one stretch and shift along each axis lays enough spots on spots that look like them."""
    pairs = _pair(first, second)
    stretches, shifts = _proposals(pairs)
    if not len(stretches):
        return False
    misses = np.abs(pairs.here * stretches[:, None] + shifts[:, None] - pairs.there)
    fits = (misses < _PLACE_TOLERANCE * np.maximum(stretches[:, None], 1)).all(axis=2)
    best = fits.sum(axis=1).argmax()
    fitting, stretch, shift = pairs[fits[best]], stretches[best], shifts[best]
    start, end = np.maximum(shift, 0), np.minimum(shift + stretch, 1)

    def count_in_middle(places: np.ndarray) -> int:
        return int((np.abs(2 * places - start - end) < _MIDDLE_SHARE * (end - start)).all(axis=1).sum())

    possible = min(count_in_middle(first.places * stretch + shift), count_in_middle(second.places))
    is_photo = first.is_photo or second.is_photo
    share = _MIN_FITTING_SHARE_OF_PHOTO if is_photo else _MIN_FITTING_SHARE_OF_VOLUME
    if count_in_middle(fitting.there) < max(_MIN_FITTING_SPOTS, share * possible):
        return False
    return not is_photo or _is_one_exposure(fitting, possible)


def _pair(first: Spots, second: Spots) -> _Pairs:
    """The spots that look more like each other than like any other, most alike first."""
    different = np.bitwise_count(first.codes[:, None] ^ second.codes)
    partners, fewest = different.argmin(axis=1), different.min(axis=1)
    is_mutual = different.argmin(axis=0)[partners] == np.arange(len(partners))
    pairs = _Pairs(first.places, second.places[partners], fewest)[is_mutual & (fewest <= _MAX_DIFFERENT_SIGNS)]
    return pairs[np.argsort(pairs.different_signs, kind="stable")]


def _proposals(pairs: _Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Every two of the most alike pairs propose a stretch and a shift."""
    one, other = np.triu_indices(min(len(pairs.here), _PROPOSING_PAIRS), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        stretches = (pairs.there[one] - pairs.there[other]) / (pairs.here[one] - pairs.here[other])
    plausible = ((stretches > 1 / _MAX_STRETCH) & (stretches < _MAX_STRETCH)).all(axis=1)
    stretches, one = stretches[plausible], one[plausible]
    return stretches, pairs.there[one] - stretches * pairs.here[one]


def _is_one_exposure(fitting: _Pairs, possible: int) -> bool:
    points = np.column_stack([fitting.here, np.ones(len(fitting.here))])
    mapping = np.linalg.lstsq(points, fitting.there)[0]
    if np.abs(points @ mapping - fitting.here).max() < _MAX_SHIFT_IN_ONE_FRAME:
        return True
    rotation = np.degrees(np.arctan2(mapping[0, 1] - mapping[1, 0], mapping[0, 0] + mapping[1, 1]))
    unchanged = np.count_nonzero(fitting.different_signs <= _MAX_DIFFERENT_SIGNS_IF_UNCHANGED)
    return bool(abs(rotation) < _MAX_ROTATION_DEGREES and unchanged >= _MIN_UNCHANGED_SHARE * possible)

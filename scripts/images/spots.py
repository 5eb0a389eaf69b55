"""The most marked light and dark spots of an image, found alike in every copy of it.

Spots are peaks of the Hessian's determinant over place and size, so they follow the content through cropping and
resizing. Each is described by the signs of the lowest cosine waves of its surroundings, which no change of brightness,
contrast or encoding moves far.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from .scan import Scan

WAVES = 7  # per axis
SIGNS = WAVES**2 - 1  # the constant wave says nothing
_PHOTO_SIDE, _SLICE_SIDE = 256, 128  # images are searched at about this size
_MAX_ENLARGEMENT = 2
_AMPLE_SIDE, _MAX_SLICES = 768, 64  # more pixels or slices than these add nothing
_SAMPLE_SIDE = 64
_MIN_SIDE = 16
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_KEPT_PERCENTILES = (0.5, 99.5)
# Blur in pixels. Spots are sought at the three inner levels; the image is then halved, and the levels repeat.
_LEVELS_PER_OCTAVE = 3
_BLURS = 1.2 * 2 ** (np.arange(_LEVELS_PER_OCTAVE + 2) / _LEVELS_PER_OCTAVE)
# In units of a spot's size.
_PATCH_WIDTH, _MARGIN = 11.0, 3.0
_PATCH_SAMPLES = 12
# Crops keep the middle, so spots within about this share of the side from it are preferred.
_MIDDLE_WIDTH = 0.3
_MIN_RESPONSE = 1e-9  # below this is rounding error
# A spot on a smooth edge, such as the rim of a fundus, looks like those of every other image.
_MIN_EVENNESS = 0.4
_TRIED_PER_KEPT = 3


@dataclass(frozen=True)
class Spots:
    """Where each spot lies, and what it looks like.

    Attributes:
        places: (spots, 2), as shares of the width and height.
        signs: (spots, WAVES, WAVES) booleans. A dark spot's are inverted, so that a negative has the same ones.
    """

    places: np.ndarray
    signs: np.ndarray
    is_photo: bool

    @cached_property
    def codes(self) -> np.ndarray:
        """Each spot's signs as one number."""
        return self.signs.reshape(-1, WAVES**2)[:, 1:] @ (1 << np.arange(SIGNS, dtype=np.uint64))

    def turned(self, mirror_x: bool, mirror_y: bool, swap_axes: bool) -> "Spots":
        """The spots of the image so turned. Mirroring changes the sign of the odd waves."""
        odd = np.arange(WAVES) % 2 == 1
        signs = self.signs ^ (odd & mirror_x)[:, None] ^ (odd & mirror_y)
        places = np.where([mirror_x, mirror_y], 1 - self.places, self.places)
        if swap_axes:
            places, signs = places[:, ::-1], signs.swapaxes(1, 2)
        return Spots(places, signs, self.is_photo)


def find_spots(scan: Scan, count: int) -> Spots:
    """Up to `count` spots, from all slices together."""
    slices = _small_grey_slices(scan)
    found = [(np.empty(0), np.empty((0, 2)), np.empty((0, WAVES, WAVES), bool))]
    extent, shrinkage, blur = np.array(slices.shape[1:]), 1, 0.0
    while min(slices.shape[1:]) >= _MIN_SIDE:
        levels = []
        for wanted in _BLURS:
            further = np.sqrt(wanted**2 - blur**2)
            slices, blur = ndimage.gaussian_filter(slices, (0, further, further), mode="nearest", truncate=3), wanted
            levels.append(slices)
        strength, places, signs = _strongest(np.stack(levels), count)
        # Large spots are preferred, as they outlast shrinking.
        found.append((strength * shrinkage, (places * shrinkage + 0.5) / extent, signs))
        slices, shrinkage, blur = levels[_LEVELS_PER_OCTAVE][:, ::2, ::2], 2 * shrinkage, _BLURS[0]
    strength, places, signs = (np.concatenate(part) for part in zip(*found, strict=True))
    best = np.argsort(-strength, kind="stable")[:count]
    return Spots(places[best], signs[best], scan.is_photo)


def _small_grey_slices(scan: Scan) -> np.ndarray:
    """(slices, X, Y) with square pixels, without padding, and with extreme values cut off."""
    pixels = scan.to_slice_order(scan.pixels)
    step = max(1, min(pixels.shape[1:3]) // _AMPLE_SIDE)
    pixels = _without_padding(_in_slabs(pixels[:, ::step, ::step]))
    sample = pixels[:, :: 1 + pixels.shape[1] // _SAMPLE_SIDE, :: 1 + pixels.shape[2] // _SAMPLE_SIDE]
    sample = sample[np.isfinite(sample)].astype(np.float32)
    if not sample.size:
        return np.empty((0, 0, 0))
    low, high = np.percentile(sample, _KEPT_PERCENTILES).tolist()
    field = np.multiply(pixels.shape[1:3], scan.slice_spacing[:2])
    side = min(_PHOTO_SIDE if pixels.shape[3] == 1 else _SLICE_SIDE, _MAX_ENLARGEMENT * max(pixels.shape[1:3]))
    width, height = np.ceil(field / field.max() * side).astype(int).tolist()
    slices = []
    for channels in np.moveaxis(pixels, 3, 0):
        grey = np.einsum("c,cxy->xy", _LUMA, channels) if len(channels) == len(_LUMA) else channels[0]
        grey = (np.fmin(np.fmax(grey.astype(np.float32), low), high) - low) / ((high - low) or 1)
        slices.append(np.asarray(Image.fromarray(grey).resize((height, width), Image.Resampling.BICUBIC)))
    return np.stack(slices)


def _in_slabs(pixels: np.ndarray) -> np.ndarray:
    """Many thin slices, averaged into fewer. Leaving slices out instead would pick other ones from a cropped copy."""
    if pixels.shape[3] <= _MAX_SLICES:
        return pixels
    slabs = np.array_split(pixels, _MAX_SLICES, axis=3)
    return np.moveaxis(np.stack([slab.mean(axis=3, dtype=np.float32) for slab in slabs]), 0, 3)


def _without_padding(pixels: np.ndarray) -> np.ndarray:
    differs = ((pixels != pixels[:, :1, :1]) & np.isfinite(pixels)).any(axis=0)
    if not differs.any():
        return pixels[:, :0]
    x, y, z = (np.flatnonzero(differs.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return pixels[:, x[0] : x[-1] + 1, y[0] : y[-1] + 1, z[0] : z[-1] + 1]


def _strongest(levels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The strength, place in pixels and signs of the best spots in (levels, slices, X, Y)."""
    middle = levels[..., 1:-1, 1:-1]
    xx = levels[..., 2:, 1:-1] + levels[..., :-2, 1:-1] - 2 * middle
    yy = levels[..., 1:-1, 2:] + levels[..., 1:-1, :-2] - 2 * middle
    xy = (levels[..., 2:, 2:] + levels[..., :-2, :-2] - levels[..., 2:, :-2] - levels[..., :-2, 2:]) / 4
    response = (xx * yy - xy * xy) * (_BLURS**4).astype(np.float32)[:, None, None, None]
    # Slices are neighbours too: a vessel runs through many, and is to count once.
    highest = np.pad(response, [(0, 0), (1, 1), (0, 0), (0, 0)])
    for axis in range(4):
        along = highest.swapaxes(0, axis)
        highest = np.maximum(np.maximum(along[2:], along[1:-1]), along[:-2]).swapaxes(0, axis)
    is_peak = (response[1:-1, :, 1:-1, 1:-1] == highest) & (highest > _MIN_RESPONSE)
    peaks = np.argwhere(is_peak) + np.array([1, 0, 1, 1])

    # A parabola through each peak and its neighbours gives its size and place between the samples.
    height = response[tuple(peaks.T)]
    exact = peaks.astype(float)
    for axis in (0, 2, 3):
        before, after = (response[tuple((peaks + step * np.eye(4, dtype=int)[axis]).T)] for step in (-1, 1))
        exact[:, axis] += (after - before) / (2 * np.maximum(2 * height - before - after, _MIN_RESPONSE))
    sizes, places = _BLURS[0] * 2 ** (exact[:, 0] / _LEVELS_PER_OCTAVE), exact[:, 2:] + 1
    extent = np.array(levels.shape[2:])
    off_middle = np.linalg.norm(places / extent - 0.5, axis=1)
    strength = np.sqrt(height) * np.exp(-((off_middle / _MIDDLE_WIDTH) ** 2) / 2)
    inside = np.flatnonzero(np.minimum(places, extent - 1 - places).min(axis=1) > _MARGIN * sizes)
    best = inside[np.argsort(-strength[inside], kind="stable")[: _TRIED_PER_KEPT * count]]
    planes = peaks[best, 0] * levels.shape[1] + peaks[best, 1]
    patches = _patches(levels.reshape(-1, *extent), planes, places[best], sizes[best])
    is_dark = (xx[tuple(peaks[best].T)] > 0)[:, None, None]
    signs = (fft.dctn(patches, axes=(1, 2))[:, :WAVES, :WAVES] > 0) ^ is_dark
    kept = _evenness(patches) > _MIN_EVENNESS
    return strength[best][kept], places[best][kept], signs[kept]


def _patches(stack: np.ndarray, planes: np.ndarray, places: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    steps = np.linspace(-0.5, 0.5, _PATCH_SAMPLES) * _PATCH_WIDTH * sizes[:, None]
    x, y = places[:, :1] + steps, places[:, 1:] + steps
    points = np.broadcast_arrays(planes[:, None, None], x[:, :, None], y[:, None, :])
    return ndimage.map_coordinates(stack, points, order=1, mode="nearest")


def _evenness(patches: np.ndarray) -> np.ndarray:
    """1 for a patch that changes alike in all directions, and 0 for a straight edge."""
    dx, dy = np.gradient(patches.astype(float), axis=(1, 2))
    xx, yy, xy = (product.sum(axis=(1, 2)) for product in (dx * dx, dy * dy, dx * dy))
    return 4 * (xx * yy - xy**2) / (xx + yy) ** 2

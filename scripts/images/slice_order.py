"""Whether a volume's slices are doubled or out of order, judged by the pixels alone."""

import numpy as np

from .scan import Scan

_SIDE = 64  # slices are compared at about this size
_KEPT_PERCENTILES = (1, 99)
_MIN_CONTRAST_SHARE = 0.2  # of the median slice's; a fainter slice shows only noise
_EQUAL_SIDES_SHARE = 0.25
_MIN_SLICES, _MIN_SLICES_TO_ALTERNATE = 4, 8
# In a sound stack no slice is more like a far one than like the next. One clear exception or many slight ones count.
_CLEARLY_NEARER, _SLIGHTLY_NEARER, _MAX_SLIGHT_SHARE = 0.6, 0.9, 0.5
_TRIVIAL_DIFFERENCE, _UNRELATED_DIFFERENCE = 0.001, 0.9  # in correlation
_AS_ALIKE = 1.2  # differences within this factor count as equal
_MIRRORED_SHARE = 0.8  # of the slices' change, that must lie between mirror images
_MAX_PAIRED_DIFFERENCE = 0.3  # within pairs of slices, as a share of that between them

# Nearest-neighbour resampling repeats slices too, but shortens the spacing to match, so its volumes are right.
_MIN_REPEATS_OF_RESAMPLING = 3
_MAX_DRIFT = 1.5  # in slices, from evenly spread repeats
_MAX_RESAMPLED_MM = 2.0
# Thick slices differ as much as a shift by most of their gap does. Doubled ones claim twice the gap.
_THICK_GAPS_MM, _MIN_APPARENT_SHARE = (3.0, 12.0), 0.6
_MAX_SHIFT = 10
_MIN_REPEATED_ROW_SHARE = 0.3

_REMEDY = "convert the scan again from its DICOM files"


def slice_order_doubts(scan: Scan) -> list[str]:
    stacks = [(scan.to_slice_order(scan.pixels)[0], scan.slice_spacing)]
    # With voxels of equal sides, the scanner's slices need not be the axial ones. Converters store them last.
    if scan.slice_axis != 2 and np.isclose(scan.spacing[2], scan.spacing.max(), rtol=_EQUAL_SIDES_SHARE):
        stacks.append((scan.pixels[0], tuple(scan.spacing)))
    return [doubt for stack, spacing in stacks if (doubt := _doubt_about(stack, spacing))][:1]


def _doubt_about(stack: np.ndarray, spacing: tuple[float, ...]) -> str:
    slices, step = _small_slices(stack)
    contrast = slices.std(axis=(1, 2))
    has_content = np.ptp(slices, axis=(1, 2)) > 0
    if has_content.sum() < 2:
        return ""
    slices = slices[has_content & (contrast > _MIN_CONTRAST_SHARE * np.median(contrast[has_content]))]
    starts = np.flatnonzero(np.r_[True, (slices[1:] != slices[:-1]).any(axis=(1, 2))])
    repeats, slices = np.diff(starts, append=len(slices)), slices[starts]
    # Padding may repeat the first and the last slice.
    repeats = repeats[1:-1] if len(repeats) > 2 else repeats
    if repeats.max() > 1 and not _is_resampled(stack, slices, repeats, np.multiply(spacing, (step, step, 1))):
        return (
            f"slices are stored more than once, so volumes are too large unless the spacing of {spacing[2]:.3g} mm "
            f"allows for that; {_REMEDY}"
        )
    return _disorder(slices) if len(slices) >= _MIN_SLICES else ""


def _small_slices(stack: np.ndarray) -> tuple[np.ndarray, int]:
    """(slices, X, Y) from 0 to 1, and how many pixels apart its pixels are. Four samples each damp the noise."""
    step = max(1, max(stack.shape[:2]) // _SIDE)
    width, height = (max(1, length // step) for length in stack.shape[:2])
    small = np.zeros((stack.shape[2], width, height), np.float32)
    for x, y in np.ndindex(2, 2):
        first_x, first_y = np.minimum(np.array([x, y]) * (step // 2), np.array(stack.shape[:2]) - 1)
        samples = stack[first_x::step, first_y::step][:width, :height].astype(np.float32)
        small += np.moveaxis(np.nan_to_num(samples, posinf=0, neginf=0), 2, 0) / 4
    low, high = np.percentile(small[:, ::2, ::2], _KEPT_PERCENTILES).tolist()
    return (small.clip(low, high) - low) / ((high - low) or 1), step


def _is_resampled(stack: np.ndarray, slices: np.ndarray, repeats: np.ndarray, spacing: np.ndarray) -> bool:
    """Whether the repeats are those of resampling. `slices` holds each slice once, and has the pixels of `spacing`."""
    factor = repeats.mean()
    drift = np.cumsum(repeats - factor)
    if np.count_nonzero(repeats > 1) < _MIN_REPEATS_OF_RESAMPLING or np.ptp(drift) > _MAX_DRIFT:
        return False
    if repeats.min() < repeats.max() or _repeats_rows(stack[..., stack.shape[2] // 2]):
        return True
    if factor > 2 and spacing[2] <= _MAX_RESAMPLED_MM:
        return True
    # Every slice is there equally often, as when a series was imported twice. Only the anatomy can confirm the gap.
    gap_mm = factor * spacing[2]
    is_thick = _THICK_GAPS_MM[0] <= gap_mm <= _THICK_GAPS_MM[1]
    return is_thick and _apparent_gap(slices) * spacing[:2].mean() >= _MIN_APPARENT_SHARE * gap_mm


def _repeats_rows(one_slice: np.ndarray) -> bool:
    rows = one_slice[np.ptp(one_slice, axis=1) > 0]
    return int((rows[1:] == rows[:-1]).all(axis=1).sum()) > _MIN_REPEATED_ROW_SHARE * len(rows)


def _apparent_gap(slices: np.ndarray) -> float:
    """The shift within a slice, in pixels, that changes it as much as the step to the next slice does."""
    shifts = range(1, min(_MAX_SHIFT, *slices.shape[1:]))
    sides = (slices, slices.swapaxes(1, 2))
    changes = [np.mean([np.abs(side[:, shift:] - side[:, :-shift]).mean() for side in sides]) for shift in shifts]
    return float(np.interp(np.abs(np.diff(slices, axis=0)).mean(), [0, *changes], [0, *shifts]))


def _disorder(slices: np.ndarray) -> str:
    vectors = slices.reshape(len(slices), -1)
    vectors = vectors - vectors.mean(axis=1, keepdims=True)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    difference = 1 - vectors @ vectors.T + _TRIVIAL_DIFFERENCE
    # A slice that is like no other shows only noise, and says nothing about the order.
    has_likes = (difference < _UNRELATED_DIFFERENCE).sum(axis=1) > 1
    difference = difference[has_likes][:, has_likes]
    if len(difference) < _MIN_SLICES:
        return ""
    # So does a stack that ends as it began, as a drawn object in even surroundings does.
    across_the_ends = min(difference[np.ix_(three, three)].max() for three in ([0, 1, -1], [0, -2, -1]))
    if across_the_ends < _AS_ALIKE * np.median(np.sort(difference, axis=1)[[0, -1], 1]):
        return ""
    gaps = difference.diagonal(1)
    is_far = np.triu(np.ones(difference.shape, bool), 2)
    far = np.where(is_far & ~_mirror_images(difference, is_far), difference, np.inf)
    nearest_far = np.minimum(far.min(axis=1)[:-1], far.min(axis=0)[1:])
    is_clear = (nearest_far < _CLEARLY_NEARER * gaps) & (gaps >= np.median(gaps))
    if is_clear.any() or np.mean(nearest_far < _SLIGHTLY_NEARER * gaps) > _MAX_SLIGHT_SHARE:
        return f"the slices seem interleaved or out of order, as some are more like far slices than the next; {_REMEDY}"
    within, between = sorted([np.median(gaps[::2]), np.median(gaps[1::2])])
    if len(difference) >= _MIN_SLICES_TO_ALTERNATE and within < _MAX_PAIRED_DIFFERENCE * between:
        return f"the slices come in near-equal pairs, as when two series or echoes are stacked as one; {_REMEDY}"
    return ""


def _mirror_images(difference: np.ndarray, is_far: np.ndarray) -> np.ndarray:
    """The pairs of slices that are alike because the object is symmetric, as a ball or a phantom is."""
    first, second = np.meshgrid(*map(np.arange, difference.shape), indexing="ij")
    centres, gaps = first + second, difference.diagonal(1)
    steps, change = np.arange(len(gaps)), gaps - gaps.min()
    for centre in sorted(np.unique(centres[is_far]), key=lambda one: difference[is_far & (centres == one)].mean()):
        pairs = is_far & (centres == centre)
        spanned = (first[pairs].min() <= steps) & (steps < second[pairs].max())
        if change[spanned].sum() >= _MIRRORED_SHARE * change.sum() and pairs.sum() > 1:
            return (np.abs(centres - centre) <= 1) & (difference[pairs].mean() < _AS_ALIKE * gaps[spanned].mean())
    return np.zeros_like(is_far)

"""Whether an object is as deep, beside its width, as those in the training labels were.

A wrong slice spacing leaves each slice as it was, so the network stays sure while the volume is several times off.
"""

from collections.abc import Sequence

from ..images.pieces import Box

_FEWEST_CASES = 10
_MARGIN = 1.3  # beyond the flattest and the deepest training label


def proportion(box: Box, spacing: Sequence[float]) -> float:
    """The box's extent across the slices, over its longer side within them."""
    first, second, depth = ((side.stop - side.start) * mm for side, mm in zip(box, spacing, strict=True))
    return float(depth / max(first, second))


def usual_proportions(seen: Sequence[float], inherited: tuple[float, float] | None) -> tuple[float, float] | None:
    """The range that passes without review. A few cases can widen an inherited range, but cannot make one."""
    if not seen or (inherited is None and len(seen) < _FEWEST_CASES):
        return inherited
    limits = [min(seen) / _MARGIN, max(seen) * _MARGIN, *(inherited or ())]
    return round(min(limits), 3), round(max(limits), 3)

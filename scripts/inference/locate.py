"""Finding the one object in an image, before it is looked at closely."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ..pieces import bounding_box, box_centre, box_width, largest_piece
from ..windows import Window, resize

Predictor = Callable[[Tensor], Tensor]

_SEARCH_STEP_MM = 8.0  # a gland spans several such steps
_WINDOW_PER_WIDTH = 1.3
# The photo's longer side, in windows: from a tight crop to a whole fundus.
_PYRAMID = (1.0, 1.6, 2.6, 4.2)
_CANDIDATES_PER_LEVEL = 3
_REFINEMENTS, _FINALISTS = 3, 3
_BLACK = -0.85


@dataclass(frozen=True)
class Location:
    """Where to look, and what the search saw everywhere: (D, K, H, W) probabilities."""

    window: Window
    slices: slice
    overview: Tensor


def locate_in_volume(slices: Tensor, predict: Predictor, side: int, slice_mm: float) -> Location:
    """Search whole slices a few millimetres apart, and centre on the largest piece found."""
    depth = len(slices)
    step = min(max(1, int(_SEARCH_STEP_MM / slice_mm)), max(1, depth // 4))
    nearest_searched = torch.arange(depth) // step
    searched = (torch.arange(0, depth, step) + step // 2).clamp(max=depth - 1)
    overview = predict(slices[searched])[nearest_searched]
    strongest = overview.amax(dim=1).permute(1, 2, 0).numpy()
    # With nothing above one half, the likeliest spot still gets its close look.
    box = bounding_box(largest_piece(strongest >= min(0.5, strongest.max())))
    assert box is not None
    margin = step + 1
    span = slice(max(0, box[2].start - margin), min(depth, box[2].stop + margin))
    window = Window.around(box_centre(box), max(side, _WINDOW_PER_WIDTH * box_width(box)))
    return Location(window, span, overview)


def locate_in_photo(photo: Tensor, predict: Predictor, side: int, fill: float) -> Location:
    """Search at several scales, look at each candidate in its own window, and keep the clearest."""
    candidates = [window for level in _PYRAMID for window in _candidates(photo, predict, side * level, fill)]
    candidates = candidates or [Window.around(np.array(photo.shape[2:]) / 2, max(photo.shape[2:]))]
    for _ in range(_REFINEMENTS):
        looks = predict(torch.cat([resize(window.cut(photo, fill=-1), (side, side)) for window in candidates]))
        scores = [
            _clarity(look, fill) * (not _is_aperture(photo, window, look))
            for window, look in zip(candidates, looks, strict=True)
        ]
        kept = np.argsort(np.negative(scores), kind="stable")[:_FINALISTS]
        candidates = [_recentre(candidates[index], looks[index], fill) for index in kept]
    best = candidates[0]
    return Location(best, slice(0, 1), torch.zeros(1, looks.shape[1], *photo.shape[2:]))


def _candidates(photo: Tensor, predict: Predictor, longest_side: float, fill: float) -> list[Window]:
    zoom = longest_side / max(photo.shape[2:])
    size = tuple(max(16, round(length * zoom)) for length in photo.shape[2:])
    strongest = predict(resize(photo, size))[0].amax(dim=0).numpy()
    pieces, _ = ndimage.label(strongest > 0.5)
    boxes = ndimage.find_objects(pieces)
    order = np.argsort(-np.bincount(pieces.ravel(), strongest.ravel() ** 8)[1:], kind="stable")
    return [
        Window.around(box_centre(boxes[index]) / zoom, max(8, box_width(boxes[index]) / zoom / fill))
        for index in order[:_CANDIDATES_PER_LEVEL]
    ]


def _recentre(window: Window, look: Tensor, fill: float) -> Window:
    box = bounding_box(largest_piece((look > 0.5).any(dim=0).numpy()))
    if box is None:
        return window
    zoom = window.side / look.shape[-1]
    return Window.around(box_centre(box) * zoom + (window.top, window.left), max(8, box_width(box) * zoom / fill))


def _clarity(look: Tensor, fill: float) -> float:
    """Near 1 where each structure has a sharp outline and the object has the expected size."""
    inside = look > 0.5
    sharpness = 2 * (look * inside).sum(dim=(1, 2)) / (look.sum(dim=(1, 2)) + inside.sum(dim=(1, 2))).clamp(min=1)
    box = bounding_box(largest_piece(inside.any(dim=0).numpy()))
    relative_size = box_width(box) / (fill * look.shape[-1]) if box else 0.0
    return float(sharpness.mean()) * min(relative_size / 0.85, 1.15 / max(relative_size, 1.15))


def _is_aperture(photo: Tensor, window: Window, look: Tensor) -> bool:
    """A whole fundus is a bright disc too, but what surrounds it is black."""
    brightness = window.cut(photo[0].amax(dim=0), fill=torch.nan)
    outside = resize(look[None], brightness.shape)[0].amax(dim=0) < 0.5
    return bool(brightness[outside].nanmedian() < _BLACK)

"""Finding the one object in an image, before it is looked at closely."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from monai.inferers.utils import sliding_window_inference
from scipy import ndimage
from torch import Tensor

from ..images.pieces import Box, bounding_box, box_centre, box_width, largest_piece
from ..images.windows import Window, resize

Predictor = Callable[[Tensor], Tensor]

_SEARCH_STEP_MM = 10.0  # a gland spans several such steps
_OVERLAP, _TILES_AT_ONCE = 0.4, 240
_WINDOW_PER_WIDTH, _WIDENING = 1.3, 1.5
# The photo's longer side, in windows: from a tight crop to a whole fundus.
_PYRAMID = (1.0, 1.6, 2.6, 4.2)
_CANDIDATES, _RIVAL_SHARE = 3, 0.25
_REFINEMENTS, _FINALISTS = 3, 3
_BLACK = -0.85


@dataclass(frozen=True)
class Location:
    """Where to look, and what the search saw everywhere: (D, K, H, W) probabilities."""

    window: Window
    slices: slice
    overview: Tensor

    def widened(self, found: Tensor) -> "Location":
        """With more room wherever the largest piece of a (slices, K, side, side) mask runs out of it."""
        piece = largest_piece(found.any(dim=1).numpy())
        window, span, (depth, _, height, width) = self.window, self.slices, self.overview.shape
        if (span.start > 0 and piece[0].any()) or (span.stop < depth and piece[-1].any()):
            span = slice(0, depth)
        rows, columns = piece.sum(axis=(0, 2)), piece.sum(axis=(0, 1))
        for line, start, length in ((rows, self.window.top, height), (columns, self.window.left, width)):
            if (line[0] and start > 0) or (line[-1] and start + self.window.side < length):
                window = self.window.scaled(_WIDENING)
        return self if (window, span) == (self.window, self.slices) else Location(window, span, self.overview)


def in_tiles(predict: Predictor, side: int, slices: Tensor) -> Tensor:
    """Blend overlapping tiles. A network trained on small patches can overlook the organ in a much larger image."""
    if slices.shape[2:] == (side, side):
        return predict(slices)
    blended = sliding_window_inference(slices, side, _TILES_AT_ONCE, predict, _OVERLAP, "gaussian", cval=-1)
    assert isinstance(blended, Tensor)
    return blended


def locate_in_volume(slices: Tensor, predict: Predictor, side: int, slice_mm: float) -> list[Location]:
    """Search slices a few millimetres apart. Returns the strongest piece found, and its close rivals."""
    depth = len(slices)
    step = min(max(1, int(_SEARCH_STEP_MM / slice_mm)), max(1, depth // 4))
    searched = (torch.arange(0, depth, step) + step // 2).clamp(max=depth - 1)
    overview = in_tiles(predict, side, slices[searched])
    strongest = overview.amax(dim=1).permute(1, 2, 0).numpy()
    # With nothing above one half, the likeliest spot still gets its close look.
    pieces = _strongest_pieces(strongest, strongest >= min(0.5, strongest.max()))
    everywhere = overview[torch.arange(depth) // step]
    return [
        Location(
            Window.around(box_centre(box), max(side, _WINDOW_PER_WIDTH * box_width(box))),
            slice(max(0, (box[2].start - 1) * step - 1), min(depth, (box[2].stop + 1) * step + 1)),
            everywhere,
        )
        for box, strength in pieces
        if strength >= _RIVAL_SHARE * pieces[0][1]
    ]


def _strongest_pieces(probability: np.ndarray, inside: np.ndarray) -> list[tuple[Box, float]]:
    """The boxes of a few connected pieces, by how much near-certain area each holds."""
    pieces, _ = ndimage.label(inside)
    boxes, strengths = ndimage.find_objects(pieces), np.bincount(pieces[inside], probability[inside] ** 8)[1:]
    return [(boxes[index], strengths[index]) for index in np.argsort(-strengths, kind="stable")[:_CANDIDATES]]


def locate_in_photo(photo: Tensor, predict: Predictor, side: int, fill: float) -> Location:
    """Search at several scales, look at each candidate in its own window, and keep the clearest."""
    candidates = [window for level in _PYRAMID for window in _candidates(photo, predict, side * level, fill)]
    candidates = candidates or [Window.around(np.array(photo.shape[2:]) / 2, max(photo.shape[2:]))]
    for _ in range(_REFINEMENTS):
        looks = predict(torch.cat([resize(window.cut(photo, fill=None), (side, side)) for window in candidates]))
        # Enlarged far enough, any bright speck becomes a smooth round blob.
        scores = [
            _clarity(look, fill) * min(1, window.side / side) ** 0.5 * (not _is_aperture(photo, window, look))
            for window, look in zip(candidates, looks, strict=True)
        ]
        kept = np.argsort(np.negative(scores), kind="stable")[:_FINALISTS]
        candidates = [_recentre(candidates[index], looks[index], fill, photo.shape[2:]) for index in kept]
    best = candidates[0]
    return Location(best, slice(0, 1), torch.zeros(1, looks.shape[1], *photo.shape[2:]))


def _candidates(photo: Tensor, predict: Predictor, longest_side: float, fill: float) -> list[Window]:
    zoom = longest_side / max(photo.shape[2:])
    size = tuple(max(16, round(length * zoom)) for length in photo.shape[2:])
    strongest = predict(resize(photo, size))[0].amax(dim=0).numpy()
    return [
        Window.around(box_centre(box) / zoom, max(8, box_width(box) / zoom / fill))
        for box, _ in _strongest_pieces(strongest, strongest > 0.5)
    ]


def _recentre(window: Window, look: Tensor, fill: float, size: tuple[int, ...]) -> Window:
    box = bounding_box(largest_piece((look > 0.5).any(dim=0).numpy()))
    if box is None:
        return window
    zoom = window.side / look.shape[-1]
    centre = np.clip(box_centre(box) * zoom + (window.top, window.left), 0, size)
    return Window.around(centre, max(8, box_width(box) * zoom / fill))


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

"""Finding the one object in a photograph, before it is looked at closely."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..images.pieces import bounding_box, box_centre, box_width, largest_pieces, strongest_pieces
from ..images.windows import Window, resize
from ..model.searches import PhotoPyramid
from .tiles import Forward

_SMALLEST_WINDOW, _SMALLEST_LEVEL = 8, 16  # in pixels: the network needs something to look at
# A second candidate elsewhere is followed up if it starts at least this clear, beside the first.
_RIVAL_CLARITY = 0.5


@dataclass(frozen=True)
class PhotoSearch:
    """`photo` is (1, C, H, W)."""

    photo: Tensor
    forward: Forward
    pyramid: PhotoPyramid
    patch: int

    def find(self) -> list[Window]:
        """The window of the clearest object, then those of any others that lie apart from it."""
        size = self.photo.shape[2:]
        candidates = [window for level in self.pyramid.levels for window in self._candidates(self.patch * level)]
        ranked = self._ranked(candidates or [Window.around(np.array(size) / 2, max(size))])
        best = self._refined(ranked)[0]
        apart = [
            (window, clarity)
            for window, clarity in ranked
            if clarity > _RIVAL_CLARITY * ranked[0][1] and not window.overlaps(best)
        ]
        found = [best]
        for rival in self._refined(apart) if apart else ():
            if not any(rival.overlaps(other) for other in found):
                found.append(rival)
        return found

    def _candidates(self, longest_side: float) -> list[Window]:
        zoom = longest_side / max(self.photo.shape[2:])
        size = tuple(max(_SMALLEST_LEVEL, round(length * zoom)) for length in self.photo.shape[2:])
        strongest = self.forward(resize(self.photo, size))[0].amax(dim=0).numpy()
        pieces = strongest_pieces(strongest**self.pyramid.certainty_power, strongest > 0.5, self.pyramid.candidates)
        return [self._window(box_centre(box) / zoom, box_width(box) / zoom) for box, _ in pieces]

    def _window(self, centre: np.ndarray, object_width: float) -> Window:
        return Window.around(centre, max(_SMALLEST_WINDOW, object_width / self.pyramid.fill))

    def _refined(self, ranked: list[tuple[Window, float]]) -> list[Window]:
        for _ in range(self.pyramid.refinements - 1):
            ranked = self._ranked([window for window, _ in ranked[: self.pyramid.finalists]])
        return [window for window, _ in ranked]

    def _ranked(self, windows: list[Window]) -> list[tuple[Window, float]]:
        """Each window, centred on what the network sees in it, and how clear that is; the clearest first."""
        patches = [resize(window.cut(self.photo, pad=None), (self.patch, self.patch)) for window in windows]
        looks = self.forward(torch.cat(patches))
        seen = [self._inspect(window, look) for window, look in zip(windows, looks, strict=True)]
        return sorted(seen, key=lambda candidate: -candidate[1])

    def _inspect(self, window: Window, look: Tensor) -> tuple[Window, float]:
        inside = look > 0.5
        box = bounding_box(largest_pieces(inside.any(dim=0).numpy()))
        if box is None:
            return window, 0.0
        zoom = window.side / self.patch
        centre = np.clip(box_centre(box) * zoom + (window.top, window.left), 0, self.photo.shape[2:])
        recentred = self._window(centre, box_width(box) * zoom)
        if self._is_aperture(window, look):
            return recentred, 0.0
        # The soft Dice of the probability with its own mask: 1 for a sharp outline.
        sharpness = 2 * (look * inside).sum(dim=(1, 2)) / (look.sum(dim=(1, 2)) + inside.sum(dim=(1, 2))).clamp(min=1)
        size, tolerance = box_width(box) / (self.pyramid.fill * self.patch), self.pyramid.size_tolerance
        size_fit = min(size / (1 - tolerance), 1, (1 + tolerance) / size)
        # Enlarged far enough, any bright speck becomes a smooth round blob.
        return recentred, float(sharpness.mean()) * size_fit * min(1, zoom) ** self.pyramid.speck_power

    def _is_aperture(self, window: Window, look: Tensor) -> bool:
        """A whole fundus is a bright disc too, but what surrounds it is black."""
        brightness = window.cut(self.photo[0].amax(dim=0), pad=torch.nan)
        outside = resize(look[None], brightness.shape)[0].amax(dim=0) < 0.5
        return bool(brightness[outside].nanmedian() < self.pyramid.black)

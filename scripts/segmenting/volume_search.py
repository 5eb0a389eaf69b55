"""Finding the one object in a volume, before it is looked at closely."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..images.pieces import box_centre, box_width, largest_pieces, strongest_pieces
from ..images.windows import Window
from ..model.searches import VolumeSearch
from .tiles import Forward


@dataclass(frozen=True)
class Location:
    """Where to look, and what the search saw everywhere: (D, K, H, W) probabilities."""

    window: Window
    slices: slice
    overview: Tensor

    def widened(self, found: Tensor, factor: float) -> "Location":
        """With more room wherever the largest piece of a (slices, K, side, side) mask runs out of it."""
        piece = largest_pieces(found.any(dim=1).numpy())
        window, span, (depth, _, height, width) = self.window, self.slices, self.overview.shape
        if (span.start > 0 and piece[0].any()) or (span.stop < depth and piece[-1].any()):
            span = slice(0, depth)
        rows, columns = piece.sum(axis=(0, 2)), piece.sum(axis=(0, 1))
        for line, start, length in ((rows, self.window.top, height), (columns, self.window.left, width)):
            if (line[0] and start > 0) or (line[-1] and start + self.window.side < length):
                window = self.window.scaled(factor)
        return self if (window, span) == (self.window, self.slices) else Location(window, span, self.overview)


def search_volume(
    slices: Tensor, slice_mm: float, forward: Forward, search: VolumeSearch, patch: int
) -> list[Location]:
    """Segment slices a few millimetres apart. Returns the strongest piece found, and its close rivals."""
    depth = len(slices)
    step = max(1, min(int(search.step_mm / slice_mm), depth // search.fewest_slices))
    searched = (torch.arange(0, depth, step) + step // 2).clamp(max=depth - 1)
    overview = forward(slices[searched])
    strongest = overview.amax(dim=1).permute(1, 2, 0).numpy()
    # With nothing above one half, the likeliest spot still gets its close look.
    inside = strongest >= min(0.5, strongest.max())
    pieces = strongest_pieces(strongest**search.certainty_power, inside, search.candidates)
    everywhere = overview[torch.arange(depth) // step]
    return [
        Location(
            Window.around(box_centre(box), max(patch, search.margin * box_width(box))),
            slice(max(0, (box[2].start - 1) * step - 1), min(depth, (box[2].stop + 1) * step + 1)),
            everywhere,
        )
        for box, strength in pieces
        if strength >= search.rival_share * pieces[0][1]
    ]

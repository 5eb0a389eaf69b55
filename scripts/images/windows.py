"""Square windows on slices, which may reach past the border."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Window:
    top: int
    left: int
    side: int

    @classmethod
    def around(cls, centre: np.ndarray, side: float) -> "Window":
        top, left = np.rint(centre - side / 2).astype(int).tolist()
        return cls(top, left, round(side))

    def scaled(self, factor: float) -> "Window":
        return Window.around(np.add((self.top, self.left), self.side / 2), self.side * factor)

    def overlaps(self, other: "Window") -> bool:
        starts = ((self.top, other.top), (self.left, other.left))
        return all(ours < theirs + other.side and theirs < ours + self.side for ours, theirs in starts)

    def seen_from(self, other: "Window") -> "Window":
        """The same place, in the coordinates of what `other` cuts."""
        return Window(self.top - other.top, self.left - other.left, self.side)

    def _margins(self, height: int, width: int) -> tuple[int, int, int, int]:
        return -self.left, self.left + self.side - width, -self.top, self.top + self.side - height

    def cut(self, slices: Tensor, pad: float | None) -> Tensor:
        """(..., H, W) to (..., side, side). Past the border lies `pad`; with None, the border's own pixels.

        A photograph takes None: black just beyond a tight crop makes the network draw back from it.
        """
        if pad is not None:
            return F.pad(slices, self._margins(*slices.shape[-2:]), value=pad)
        for axis, start in ((-2, self.top), (-1, self.left)):
            slices = slices.index_select(axis, torch.arange(start, start + self.side).clamp(0, slices.shape[axis] - 1))
        return slices

    def cut_with_surroundings(self, slices: Tensor, box: tuple[slice, ...]) -> Tensor:
        """Like `cut`, but past each border the strip between it and `box` repeats, mirrored back and forth."""
        for axis, start, kept in ((-2, self.top, box[0]), (-1, self.left, box[1])):
            wanted, last = np.arange(start, start + self.side), slices.shape[axis] - 1
            before, after = _bounce(-wanted, kept.start - 1), last - _bounce(wanted - last, last - kept.stop)
            index = np.where(wanted < 0, before, np.where(wanted > last, after, wanted))
            slices = slices.index_select(axis, torch.from_numpy(index))
        return slices

    def paste(self, patch: Tensor, size: tuple[int, ...]) -> Tensor:
        """The inverse of `cut`, with zeros around the window."""
        return F.pad(patch, [-margin for margin in self._margins(*size)])


def _bounce(distance: np.ndarray, reach: int) -> np.ndarray:
    """0, 1, ... reach, reach - 1, ... 0, 1, ..."""
    return reach - np.abs(distance % (2 * reach) - reach) if reach > 0 else np.zeros_like(distance)


def resize(slices: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resample (N, C, H, W) over the same field of view; shrinking averages."""
    if slices.shape[2:] == size:
        return slices
    shrinks = any(new < old for new, old in zip(size, slices.shape[2:], strict=True))
    return F.interpolate(slices, size, mode="bilinear", antialias=shrinks)

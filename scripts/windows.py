"""Square windows on slices, which may reach past the border."""

from dataclasses import dataclass

import numpy as np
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

    def _margins(self, height: int, width: int) -> tuple[int, int, int, int]:
        return -self.left, self.left + self.side - width, -self.top, self.top + self.side - height

    def cut(self, slices: Tensor, fill: float) -> Tensor:
        """(..., H, W) to (..., side, side)."""
        return F.pad(slices, self._margins(*slices.shape[-2:]), value=fill)

    def paste(self, patch: Tensor, size: tuple[int, ...]) -> Tensor:
        """The inverse of `cut`, with zeros around the window."""
        return F.pad(patch, [-margin for margin in self._margins(*size)])


def resize(slices: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resample (N, C, H, W) over the same field of view; shrinking averages."""
    if slices.shape[2:] == size:
        return slices
    shrinks = any(new < old for new, old in zip(size, slices.shape[2:], strict=True))
    return F.interpolate(slices, size, mode="bilinear", antialias=shrinks)

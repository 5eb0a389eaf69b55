"""The base of the augmentations that work on a whole batch, on its device."""

import numpy as np
import torch
from monai.transforms.transform import MapTransform, Randomizable
from torch import Tensor

from ..system.hardware import to_device


class RandBatchTransformd(Randomizable, MapTransform):
    """Each image of a (B, C, H, W) batch gets its own parameters.

    MONAI's random transforms take one image at a time. Parameters are drawn on the host from `self.R`, so a
    step needs no device synchronisation.
    """

    def per_image(self, like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
        """Uniform draws of shape (B, channels, 1, 1)."""
        return tensor_like(self.R.uniform(low, high, (len(like), channels, 1, 1)), like)

    def smooth_field(self, like: Tensor, channels: int, knots: int, size: tuple[int, ...]) -> Tensor:
        """(B, channels, *size) fields through a square of standard normal knots."""
        coarse = tensor_like(self.R.standard_normal((len(like), channels, knots, knots)), like)
        return torch.nn.functional.interpolate(coarse, size, mode="bicubic", align_corners=True)


def tensor_like(values: np.ndarray, like: Tensor) -> Tensor:
    return to_device(torch.from_numpy(values).float(), like.device)

"""Spatial augmentation of a batch."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from .batch_base import RandBatchTransformd, tensor_like


class RandBatchWarpd(RandBatchTransformd):
    """Rotate, scale, shift, mirror and bend each square image, and cut a patch from its centre.

    All of it is one bilinear resampling, so labels come out soft at their edges.

    Args:
        image_key: images in [-1, 1]; -1 fills in beyond the border.
        label_key: their masks; 0 fills in.
        patch: the side of the result, in pixels.
        rotate_degrees: the largest rotation either way.
        scale_range: how much more, or less, of the image the patch covers.
        stretch: the largest change of aspect ratio, as a fraction.
        shift: the largest shift, as a fraction of the patch.
        elastic: deviation of the smooth displacement, as a fraction of the patch.
        mirror: flip half of the images along the first spatial axis, which is left-right. Images that the
            batch's "sagittal" entry marks are never flipped: it would swap their front and back.
    """

    def __init__(
        self,
        image_key: str,
        label_key: str,
        patch: int,
        rotate_degrees: float = 17.0,
        scale_range: Sequence[float] = (0.75, 1.35),
        stretch: float = 0.0,
        shift: float = 0.15,
        elastic: float = 0.0,
        mirror: bool = False,
    ) -> None:
        super().__init__((image_key, label_key))
        self.patch, self.rotate_degrees, self.scale_range = patch, rotate_degrees, scale_range
        self.stretch, self.shift, self.elastic, self.mirror = stretch, shift, elastic, mirror

    def randomize(self, data: np.ndarray) -> None:
        """Draw a matrix per image, in `affine_grid`'s convention. `data` says which images are sagittal."""
        count = len(data)
        angle = np.radians(self.R.uniform(-self.rotate_degrees, self.rotate_degrees, count))
        low, high = np.log(self.scale_range)
        scale = np.exp(self.R.uniform(low, high, (count, 1, 1)))
        aspect = 1 + self.R.uniform(-self.stretch, self.stretch, (count, 1, 2))
        if self.mirror:
            aspect[:, 0, 1] *= np.where(data, 1, self.R.choice([-1, 1], count))
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).transpose(2, 0, 1)
        offset = 2 * self.R.uniform(-self.shift, self.shift, (count, 2, 1))
        self.matrices = np.concatenate([rotation * scale * aspect, offset], axis=2)

    def __call__(self, data: Mapping[Hashable, Tensor]) -> dict[Hashable, Tensor]:
        image_key, label_key = self.keys
        images, size = data[image_key], (self.patch, self.patch)
        self.randomize(np.asarray(data.get("sagittal", np.zeros(len(images), bool))))
        grid = F.affine_grid(tensor_like(self.matrices, images), [len(images), 1, *size], align_corners=False)
        if self.elastic:
            grid = grid + 2 * self.elastic * self.smooth_field(images, 2, 5, size).permute(0, 2, 3, 1)
        grid = grid * (self.patch / images.shape[-1])
        return {
            **data,
            image_key: F.grid_sample(images + 1, grid, align_corners=False) - 1,
            label_key: F.grid_sample(data[label_key], grid, align_corners=False),
        }

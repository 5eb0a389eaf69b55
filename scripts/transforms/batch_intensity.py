"""Intensity augmentation of a batch whose values lie in [-1, 1]."""

import math
from collections.abc import Hashable, Mapping

import torch
import torch.nn.functional as F
from monai.config.type_definitions import KeysCollection
from torch import Tensor

from .batch_base import RandBatchTransformd


class RandBatchIntensityd(RandBatchTransformd):
    """Changes intensities on a 0 to 1 scale, then clips.

    Args:
        keys: the images.
        strength: what each subclass says; 0 changes nothing.
        colour: channels are colours and vary apart, by this share of `strength`. Leave it at 0 where they
            are neighbouring slices.
    """

    def __init__(self, keys: KeysCollection, strength: float, colour: float = 0.0) -> None:
        super().__init__(keys)
        self.strength, self.colour = strength, colour

    def change(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def amount(self, images: Tensor) -> Tensor:
        """Uniform within +-strength, per image."""
        shared = self.per_image(images, -1, 1)
        return self.strength * (shared + self.colour * self.per_image(images, -1, 1, images.shape[1]))

    def __call__(self, data: Mapping[Hashable, Tensor]) -> dict[Hashable, Tensor]:
        return {**data, **{key: self.change((data[key] + 1) / 2).clamp(0, 1) * 2 - 1 for key in self.keys}}


class RandBatchBiasFieldd(RandBatchIntensityd):
    """Multiply by a gain and a smooth field, as a coil or uneven light does; `strength` is their log scale."""

    def change(self, images: Tensor) -> Tensor:
        field = self.strength * self.smooth_field(images, 1, 4, tuple(images.shape[2:]))
        return images * (field + self.amount(images)).exp()


class RandBatchGammad(RandBatchIntensityd):
    """Raise to a power between exp(-strength) and exp(strength)."""

    def change(self, images: Tensor) -> Tensor:
        return images.clamp(min=0) ** self.amount(images).exp()


class RandBatchContrastd(RandBatchIntensityd):
    """Scale the distance from the mean by 1 +- strength."""

    def change(self, images: Tensor) -> Tensor:
        return images + self.amount(images) * (images - images.mean(dim=(1, 2, 3), keepdim=True))


class RandBatchSharpnessd(RandBatchIntensityd):
    """Move towards a 3x3 mean, or away from it, by up to `strength`."""

    def change(self, images: Tensor) -> Tensor:
        return torch.lerp(images, F.avg_pool2d(images, 3, 1, 1, count_include_pad=False), self.amount(images))


class RandBatchGhostingd(RandBatchIntensityd):
    """Blend in a displaced copy, as motion does, with a weight of up to `strength`; most images get little."""

    def change(self, images: Tensor) -> Tensor:
        reach = math.ceil(images.shape[-1] / 8)
        ghost = images.roll(int(self.R.randint(-reach, reach + 1)), dims=int(self.R.choice([2, 3])))
        return torch.lerp(images, ghost, self.strength * self.per_image(images, 0, 1) ** 4)


class RandBatchNoised(RandBatchIntensityd):
    """Add Gaussian noise with a deviation of up to `strength`; most images get little."""

    def change(self, images: Tensor) -> Tensor:
        return images + torch.randn_like(images) * self.strength * self.per_image(images, 0, 1) ** 3

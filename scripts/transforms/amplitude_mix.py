"""Fourier amplitude mixing."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.config.type_definitions import KeysCollection
from monai.transforms.transform import MapTransform, RandomizableTransform
from monai.utils.misc import ensure_tuple_rep
from monai.utils.type_conversion import convert_to_dst_type, convert_to_tensor
from torch import Tensor

from ..system.hardware import to_device


def mix_amplitude(images: Tensor, partners: Tensor, share: Tensor, window: float, zero: float = 0.0) -> Tensor:
    """Give (B, C, *space) images `share` (B,) of their partners' low-frequency amplitude, in float32."""
    images, partners = images.float() - zero, partners.float() - zero
    axes, size = list(range(2, images.dim())), list(images.shape[2:])
    spectrum = torch.fft.rfftn(images, dim=axes)
    weight = share.reshape(-1, *[1] * (images.dim() - 1))
    for axis, length in zip(axes, size, strict=True):
        index = torch.arange(spectrum.shape[axis], device=images.device)
        is_low = torch.minimum(index, length - index) <= int(window * length)
        weight = weight * is_low.reshape(-1, *[1] * (images.dim() - 1 - axis))
    amplitude = torch.lerp(spectrum.abs(), torch.fft.rfftn(partners, dim=axes).abs(), weight)
    return torch.fft.irfftn(torch.polar(amplitude, spectrum.angle()), s=size, dim=axes) + zero


class RandAmplitudeMixd(RandomizableTransform, MapTransform):
    """Restyle an image with another's Fourier amplitude; its phase, and so its anatomy, stays.

        A^ = (1 - lam M) A(x) + lam M A(x'),    lam ~ Beta(alpha, alpha),    per channel

    M covers the frequencies within `window` of each side's length from zero. In a batch, (B, C, *space), each
    image draws its own lam and another image of the batch as x'. A single image, (C, *space), as in a dataset's
    `Compose`, is mixed with the last one of the same shape; the first passes unchanged.

    Args:
        keys: the images to mix.
        out_keys: where the results go; by default they replace the inputs.
        prob: the chance that an image is mixed. 0 switches the transform off.
        alpha: the Beta distribution's parameter.
        window: the half-width of M.
        value_range: the result is clipped to it; None leaves it unclipped.
        zero: the intensity that amplitudes are measured from. The sign of an image's mean counts as phase, so a
            colour photograph takes on its partner's colours only if this is its black.
        partner_key: take x' from this entry instead.
        spatial_dims: 2 or 3; tells a batch from a single image.

    Example:
        batch = RandAmplitudeMixd("image", out_keys="mixed", value_range=(-1, 1))(batch)
    """

    def __init__(
        self,
        keys: KeysCollection,
        out_keys: KeysCollection | None = None,
        prob: float = 1.0,
        alpha: float = 0.1,
        window: float = 0.1,
        value_range: Sequence[float] | None = None,
        zero: float = 0.0,
        partner_key: str | None = None,
        spatial_dims: int = 2,
        allow_missing_keys: bool = False,
    ) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys)
        RandomizableTransform.__init__(self, prob)
        self.out_keys = self.keys if out_keys is None else ensure_tuple_rep(out_keys, len(self.keys))
        self.alpha, self.window, self.value_range, self.zero = alpha, window, value_range, zero
        self.partner_key, self.spatial_dims = partner_key, spatial_dims
        self._previous: dict[Hashable, Tensor] = {}

    def randomize(self, data: int) -> None:
        """Draw a share and a partner for each of `data` images."""
        self.shares = self.R.beta(self.alpha, self.alpha, data) * (self.R.random(data) < self.prob)
        self.partners = (np.arange(data) + self.R.randint(1, max(data, 2), data)) % data

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        for position, (key, out_key) in enumerate(self.key_iterator(result, self.out_keys)):
            images = self._as_batch(data[key])
            if position == 0:
                self.randomize(len(images))
            shares = to_device(torch.tensor(self.shares, dtype=torch.float32), images.device)
            mixed = mix_amplitude(images, self._partners(data, key, images), shares, self.window, self.zero)
            if self.value_range is not None:
                mixed = mixed.clamp(self.value_range[0], self.value_range[1])
            result[out_key] = convert_to_dst_type(mixed.reshape(data[key].shape), data[key], dtype=torch.float32)[0]
        return result

    def _as_batch(self, image: Any) -> Tensor:
        tensor = convert_to_tensor(image, track_meta=False)
        if tensor.dim() - self.spatial_dims not in (1, 2):
            raise ValueError(f"Expected (C, *space) or (B, C, *space) with {self.spatial_dims} spatial axes.")
        return tensor if tensor.dim() == self.spatial_dims + 2 else tensor[None]

    def _partners(self, data: Mapping[Hashable, Any], key: Hashable, images: Tensor) -> Tensor:
        if self.partner_key is not None:
            return self._as_batch(data[self.partner_key])
        if data[key].ndim == images.dim():
            return images[to_device(torch.from_numpy(self.partners), images.device)]
        previous = self._previous.get(key, images)
        self._previous[key] = images.clone()
        return previous if previous.shape == images.shape else images

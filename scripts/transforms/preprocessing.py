"""From a file to the (channels, H, W, slices) tensor that the network sees."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.config.type_definitions import KeysCollection
from monai.data.meta_tensor import MetaTensor
from monai.transforms.transform import MapTransform
from scipy import ndimage
from torch import Tensor

from ..errors import InputError, blaming
from ..images.plausibility import check_image
from ..images.reading import read_scan
from ..images.scan import Scan
from ..images.windows import resize
from ..model.task import Task

_PADDING_GAP = 0.1  # of the range of the other voxels
_PERCENTILE_SAMPLE = 200_000


def resize_slices(volume: Tensor, size: Sequence[int]) -> Tensor:
    """Resample (C, H, W, D) in plane."""
    return resize(volume.permute(3, 0, 1, 2), tuple(size)).permute(1, 2, 3, 0)


def as_float_slices(array: np.ndarray) -> Tensor:
    """A float32 copy of (C, H, W, D) in which each slice is one block of memory."""
    return torch.from_numpy(np.array(array.transpose(3, 0, 1, 2), np.float32, order="C")).permute(1, 2, 3, 0)


class LoadScand(MapTransform):
    """Read an image, refuse it if it cannot be one for `task`, and put it in slice order.

    The entry may be a path, a DICOM series or a `Scan`. The `Scan` is kept under "scan" for the way back.
    """

    def __init__(self, keys: KeysCollection, task: Task) -> None:
        super().__init__(keys)
        self.task = task

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,) = self.keys
        source: Any = Path(data[key]) if isinstance(data[key], str) else data[key]
        scan = source if hasattr(source, "pixels") else read_scan(source)
        with blaming("the image" if scan is source else source):
            check_image(scan, self.task)
        return {**data, key: self._as_tensor(scan), "scan": scan}

    @staticmethod
    def _as_tensor(scan: Scan) -> MetaTensor:
        # MONAI Label's writer reads the last two entries.
        meta = {
            "spacing": scan.slice_spacing,
            "spatial_shape": scan.shape[:2] if scan.is_photo else scan.shape,
            "original_affine": scan.affine,
        }
        return MetaTensor(as_float_slices(scan.to_slice_order(scan.pixels)), meta=meta)


class _SliceTransformd(MapTransform):
    """Works on the plain tensor, which is much faster than on a `MetaTensor`."""

    def apply(self, volume: Tensor, meta: dict[str, Any]) -> Tensor:
        raise NotImplementedError

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        for key in self.keys:
            meta = dict(data[key].meta)
            result[key] = MetaTensor(self.apply(data[key].as_tensor(), meta), meta=meta)
        return result


class ScaleByPercentiled(_SliceTransformd):
    """Map two percentiles to 0 and 1, and clip at 0 and `ceiling`. NaN becomes 0.

    So that padding moves neither, voxels at the image's lowest value are left out of the upper percentile, and of
    the lower one too if they lie far below all others.

    Args:
        lower: the percentile that becomes 0; None keeps black where it is.
        upper: the percentile that becomes 1. With 0 and 100 this is min-max scaling.
        ceiling: bounds a stray huge voxel before resampling spreads it.
        channel_wise: scale each channel apart, which balances a photograph's colours.
    """

    def __init__(
        self, keys: KeysCollection, lower: float | None, upper: float, ceiling: float = 1.0, channel_wise: bool = False
    ) -> None:
        super().__init__(keys)
        self.lower, self.upper, self.ceiling, self.channel_wise = lower, upper, ceiling, channel_wise

    def apply(self, volume: Tensor, meta: dict[str, Any]) -> Tensor:
        parts = volume.split(1) if self.channel_wise else [volume]
        low, high = torch.tensor([self._range(part.numpy()) for part in parts]).T[..., None, None, None]
        scaled = (volume - low).div_((high - low).clamp(min=torch.finfo().tiny))
        return scaled.nan_to_num_(0.0).clamp_(0, self.ceiling)

    def _range(self, values: np.ndarray) -> tuple[float, float]:
        step = 1 if self.upper == 100 else max(1, int(np.sqrt(values.size / _PERCENTILE_SAMPLE)))
        sample = values[:, ::step, ::step].ravel("K")
        sample = sample[np.isfinite(sample)]
        signal = sample[sample > sample.min()]
        signal = signal if signal.size else sample
        darkest, high = signal.min(), float(np.percentile(signal, self.upper))
        is_padded = darkest - sample.min() > _PADDING_GAP * (high - darkest) > 0
        return 0.0 if self.lower is None else float(np.percentile(signal if is_padded else sample, self.lower)), high


class ResampleSlicesd(_SliceTransformd):
    """Resample in plane; slices stay as they were acquired. Give one of the three sizes.

    Args:
        pixel_mm: to this physical pixel size.
        size: to this many pixels on both sides.
        longest_side: shrink, keeping the aspect ratio, until no side is longer.
    """

    def __init__(
        self,
        keys: KeysCollection,
        pixel_mm: float | None = None,
        size: int | None = None,
        longest_side: int | None = None,
    ) -> None:
        super().__init__(keys)
        if [pixel_mm, size, longest_side].count(None) != 2:
            raise InputError("Resampling takes exactly one of pixel_mm, size and longest_side.")
        self.pixel_mm, self.size, self.longest_side = pixel_mm, size, longest_side

    def apply(self, volume: Tensor, meta: dict[str, Any]) -> Tensor:
        old, spacing = np.array(volume.shape[1:3]), np.array(meta["spacing"][:2])
        if self.pixel_mm:
            wanted = old * spacing / self.pixel_mm
        elif self.longest_side:
            wanted = old * min(1, self.longest_side / old.max())
        else:
            wanted = np.full(2, self.size)
        new = np.maximum(np.rint(wanted), 1).astype(int)
        meta["spacing"] = (*(spacing * old / new).tolist(), meta["spacing"][2])
        return resize_slices(volume, new.tolist())


class FlattenShadingd(_SliceTransformd):
    """Divide by the brightness of the surrounding tissue, so that typical tissue lands near one half.

    The result depends neither on the coil's shading nor on the field of view. Brightness is G(x^2) / G(x)
    for a Gaussian G of `sigma_mm`: a mean in which air and padding weigh nothing.
    """

    _FLOOR = 0.02  # keeps the noise of empty regions dark

    def __init__(self, keys: KeysCollection, sigma_mm: float = 20.0) -> None:
        super().__init__(keys)
        self.sigma_mm = sigma_mm

    def apply(self, volume: Tensor, meta: dict[str, Any]) -> Tensor:
        # The field is smooth, so a coarse grid estimates it as well, at a fraction of the cost.
        coarse_size = [max(1, length // 4) for length in volume.shape[1:3]]
        moments = resize_slices(torch.cat([volume, volume.square()]), coarse_size).numpy()
        coarse_mm = np.multiply(meta["spacing"], volume.shape[1:]) / moments.shape[1:]
        smooth = ndimage.gaussian_filter(moments, self.sigma_mm / coarse_mm, axes=(1, 2, 3), truncate=3)
        first, second = torch.from_numpy(smooth).chunk(2)
        return volume / resize_slices(2.4 * second / (first + 1e-3) + self._FLOOR, volume.shape[1:3])


class ToNetworkInputd(_SliceTransformd):
    """Map 0 to 1 onto [-1, 1]; a one-channel volume gets the slices below and above as channels.

    Args:
        context_mm: neighbours are taken about this far away, whatever the slice thickness. By default they
            are the adjacent slices. The end slices stand in for their missing neighbours.
    """

    def __init__(self, keys: KeysCollection, context_mm: float | None = None) -> None:
        super().__init__(keys)
        self.context_mm = context_mm

    def apply(self, volume: Tensor, meta: dict[str, Any]) -> Tensor:
        volume = volume.clamp(0, 1) * 2 - 1
        if len(volume) > 1:
            return volume
        offset = max(1, round(self.context_mm / meta["spacing"][2])) if self.context_mm else 1
        depth = volume.shape[3]
        neighbours = (torch.arange(depth)[:, None] + torch.tensor([-offset, 0, offset])).clamp(0, depth - 1)
        return volume[0].permute(2, 0, 1)[neighbours].permute(1, 2, 3, 0)

"""From a scan to the slices that the network sees, by the steps of a plan."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from monai.transforms.intensity import array as monai_intensity
from scipy import ndimage
from torch import Tensor

from ..errors import InputError, nearest
from ..images.plausibility import check_image
from ..images.scan import Scan, describe_shape
from ..images.windows import resize
from ..model.plan import Plan
from ..model.steps import FlattenShading, MonaiIntensity, Resample, ScaleByPercentile, ScaleByWindow, ToNetworkInput

MAX_RESAMPLED_VOXELS = 100_000_000
_EMPTY_REGION = 1e-3  # keeps the mean brightness of a region without signal from being 0 / 0
_FIXED_MONAI_TRANSFORMS = [name for name in monai_intensity.__all__ if not name.startswith("Rand")]


@dataclass(frozen=True)
class Slices:
    """An image in the network's axis order.

    Attributes:
        pixels: (channels, H, W, slices).
        spacing: in millimetres, along the last three axes.
        sagittal: left and right then lie across the slices, so no slice may be mirrored.
    """

    pixels: Tensor
    spacing: tuple[float, ...]
    sagittal: bool = False


def preprocess(scan: Scan, plan: Plan) -> Slices:
    """Refuses an image that cannot be one for the plan's task, or that would grow past the limit."""
    check_image(scan, plan.task)
    for resampling in (step for step in plan.preprocessing if step.step == "resample"):
        shape = (*_resampled_size(scan.slice_shape[:2], scan.slice_spacing[:2], resampling), scan.slice_shape[2])
        if math.prod(shape) > MAX_RESAMPLED_VOXELS:
            raise InputError(
                f"at the model's resolution it would be {describe_shape(shape)} voxels, over the limit of "
                f"{MAX_RESAMPLED_VOXELS:,}; check the spacing in its header, or crop it"
            )
    slices = Slices(as_float_slices(scan.to_slice_order(scan.pixels)), scan.slice_spacing, scan.plane == "sagittal")
    for step in plan.preprocessing:
        slices = _STEPS[step.step](slices, step)
    return slices


def resize_slices(volume: Tensor, size: Sequence[int]) -> Tensor:
    """Resample (C, H, W, D) in plane."""
    return resize(volume.permute(3, 0, 1, 2), tuple(size)).permute(1, 2, 3, 0)


def as_float_slices(array: np.ndarray) -> Tensor:
    """A float32 copy of (C, H, W, D) in which each slice is one block of memory."""
    return torch.from_numpy(np.array(array.transpose(3, 0, 1, 2), np.float32, order="C")).permute(1, 2, 3, 0)


def _scale_by_percentile(slices: Slices, step: ScaleByPercentile) -> Slices:
    parts = slices.pixels.split(1) if step.channel_wise else [slices.pixels]
    low, high = torch.tensor([_percentile_range(part.numpy(), step) for part in parts]).T[..., None, None, None]
    scaled = (slices.pixels - low).div_((high - low).clamp(min=torch.finfo().tiny))
    return replace(slices, pixels=scaled.nan_to_num_(0.0).clamp_(0, step.ceiling))


def _percentile_range(values: np.ndarray, step: ScaleByPercentile) -> tuple[float, float]:
    """Voxels at the lowest value may be padding: they never count for the upper end, and for the lower only if near."""
    stride = 1 if step.upper == 100 else max(1, int(np.sqrt(values.size / step.sample_voxels)))
    sample = values[:, ::stride, ::stride].ravel("K")
    sample = sample[np.isfinite(sample)]
    signal = sample[sample > sample.min()]
    signal = signal if signal.size else sample
    darkest, high = signal.min(), float(np.percentile(signal, step.upper))
    is_padded = darkest - sample.min() > step.padding_gap * (high - darkest) > 0
    return 0.0 if step.lower is None else float(np.percentile(signal if is_padded else sample, step.lower)), high


def _scale_by_window(slices: Slices, step: ScaleByWindow) -> Slices:
    return replace(slices, pixels=(slices.pixels - step.low).div_(step.high - step.low).nan_to_num_(0.0).clamp_(0, 1))


def _resample(slices: Slices, step: Resample) -> Slices:
    old = slices.pixels.shape[1:3]
    new = _resampled_size(old, slices.spacing[:2], step)
    spacing = (*(np.multiply(slices.spacing[:2], old) / new).tolist(), slices.spacing[2])
    return replace(slices, pixels=resize_slices(slices.pixels, new), spacing=spacing)


def _resampled_size(size: Sequence[int], pixel_mm: Sequence[float], step: Resample) -> list[int]:
    if step.pixel_mm:
        wanted = np.multiply(size, pixel_mm) / step.pixel_mm
    elif step.longest_side:
        wanted = np.multiply(size, min(1, step.longest_side / max(size)))
    else:
        wanted = np.full(2, step.size)
    return [max(1, round(length)) for length in wanted.tolist()]


def _flatten_shading(slices: Slices, step: FlattenShading) -> Slices:
    """Brightness is G(x^2) / G(x) for a Gaussian G: a mean in which air and padding weigh nothing."""
    volume = slices.pixels
    coarse_size = [max(1, length // step.coarsening) for length in volume.shape[1:3]]
    moments = resize_slices(torch.cat([volume, volume.square()]), coarse_size).numpy()
    coarse_mm = np.multiply(slices.spacing, volume.shape[1:]) / moments.shape[1:]
    smooth = ndimage.gaussian_filter(moments, step.sigma_mm / coarse_mm, axes=(1, 2, 3), truncate=3)
    first, second = torch.from_numpy(smooth).chunk(2)
    divisor = step.tissue_divisor * second / (first + _EMPTY_REGION) + step.floor
    return replace(slices, pixels=volume / resize_slices(divisor, volume.shape[1:3]))


def _monai_intensity(slices: Slices, step: MonaiIntensity) -> Slices:
    if step.name not in _FIXED_MONAI_TRANSFORMS:
        hint = nearest(step.name, _FIXED_MONAI_TRANSFORMS)
        raise InputError(f"the plan's step '{step.name}' is none of MONAI's fixed intensity transforms.{hint}")
    transformed = getattr(monai_intensity, step.name)(**step.arguments)(slices.pixels)
    return replace(slices, pixels=transformed.as_subclass(Tensor))


def _to_network_input(slices: Slices, step: ToNetworkInput) -> Slices:
    volume = slices.pixels.clamp(0, 1) * 2 - 1
    if len(volume) > 1:
        return replace(slices, pixels=volume)
    offset = max(1, round(step.context_mm / slices.spacing[2])) if step.context_mm else 1
    depth = volume.shape[3]
    neighbours = (torch.arange(depth)[:, None] + torch.tensor([-offset, 0, offset])).clamp(0, depth - 1)
    return replace(slices, pixels=volume[0].permute(2, 0, 1)[neighbours].permute(1, 2, 3, 0))


_STEPS: dict[str, Callable[[Slices, Any], Slices]] = {
    "scale_by_percentile": _scale_by_percentile,
    "scale_by_window": _scale_by_window,
    "resample": _resample,
    "flatten_shading": _flatten_shading,
    "monai_intensity": _monai_intensity,
    "to_network_input": _to_network_input,
}

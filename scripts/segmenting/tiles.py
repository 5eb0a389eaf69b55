"""Running a 2D network over slices of any number and size."""

from collections.abc import Callable

import torch
from monai.inferers.utils import sliding_window_inference
from torch import Tensor, nn

from ..model.plan import Plan
from ..system.hardware import autocast

# (N, C, H, W) slices to their (N, structures, H, W) probabilities.
Forward = Callable[[Tensor], Tensor]
BLACK = -1.0

_CPU_BATCH_PIXELS, _GPU_BATCH_PIXELS = 100_000, 8_000_000
_TILES_AT_ONCE = 240


def in_batches(forward: Forward, plan: Plan, device: torch.device, slices: Tensor) -> Tensor:
    """In batches that suit the device; the slices and the result stay on the host."""
    height, width = slices.shape[2:]
    multiple = plan.views.pad_to_multiple
    padding = (0, -width % multiple, 0, -height % multiple)
    pixels = _GPU_BATCH_PIXELS if device.type == "cuda" else _CPU_BATCH_PIXELS
    batches = slices.split(max(1, pixels // (height * width)))
    with autocast(device, plan.precision):
        results = [forward(nn.functional.pad(batch.to(device), padding, "replicate")).cpu() for batch in batches]
    return torch.cat(results)[..., :height, :width]


def in_tiles(forward: Forward, plan: Plan, slices: Tensor) -> Tensor:
    """Blend overlapping tiles. A network trained on small patches can overlook the organ in a much larger image."""
    if slices.shape[2:] == (plan.patch, plan.patch):
        return forward(slices)
    overlap = plan.views.tile_overlap
    blended = sliding_window_inference(slices, plan.patch, _TILES_AT_ONCE, forward, overlap, "gaussian", cval=BLACK)
    assert isinstance(blended, Tensor)
    return blended

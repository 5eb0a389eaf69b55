"""Monte Carlo inference of a 2D network on a volume or a photograph."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from monai.data.meta_tensor import MetaTensor
from monai.inferers.inferer import Inferer
from torch import Tensor, nn

from ..errors import InputError
from ..hardware import autocast
from ..uncertainty import RANDOMNESS_LOCK, mean_pairwise_dice, predict, sample_dropout
from ..windows import resize
from .locate import Location, locate_in_photo, locate_in_volume

_BATCH_PIXELS = {"cpu": 100_000, "cuda": 8_000_000}


class MonteCarloInferer(Inferer):
    """The mean probability over several passes with dropout on, each on another view of the image.

    (1, C, H, W, D) gives (1, K, H, W, D), a `MetaTensor` whose meta "confidence" is the mean pairwise Dice of the
    passes. Each case is seeded alike, so it gives the same result alone or in any batch. A network that comes in
    training mode is not seeded: MONAI Label's epistemic scoring asks for fresh samples that way.

    Args:
        passes: at least 2.
        window: first locate the object, then sample only a window of this side around it. None samples whole slices.
        fill: for photographs, zoom so that the object spans this share of the window.
        zooms: pass n sees the image enlarged by `zooms[n % len(zooms)]`.
        mirror: flip every second pass left to right.
        pad_to_multiple: for networks that need sides divisible by it.
        precision: "auto", "bf16" or "float32".
    """

    def __init__(
        self,
        passes: int = 4,
        window: int | None = None,
        fill: float | None = None,
        zooms: Sequence[float] = (1.0,),
        mirror: bool = False,
        pad_to_multiple: int = 16,
        precision: str = "auto",
    ) -> None:
        if passes < 2:
            raise InputError(f"The confidence compares passes, so it needs at least 2, not {passes}.")
        self.passes, self.window, self.fill, self.zooms = passes, window, fill, zooms
        self.mirror, self.pad_to_multiple, self.precision = mirror, pad_to_multiple, precision

    def __call__(self, inputs: Tensor, network: nn.Module, *args: Any, **kwargs: Any) -> MetaTensor:  # type: ignore[override]
        if inputs.dim() != 5 or len(inputs) != 1:
            raise ValueError(f"Expected one case of shape (1, C, H, W, D), not {tuple(inputs.shape)}.")
        slice_mm = float(getattr(inputs, "meta", {}).get("spacing", (0, 0, 4))[2])
        slices, device = inputs.as_subclass(Tensor)[0].permute(3, 0, 1, 2).cpu(), inputs.device
        devices = [device] if device.type == "cuda" else []
        with RANDOMNESS_LOCK, torch.random.fork_rng(devices, enabled=not network.training):
            if not network.training:
                torch.manual_seed(0)
            plain = partial(self._in_batches, partial(predict, network), device)
            sample = partial(self._in_batches, lambda images: sample_dropout(network, images, 1)[0], device)
            if self.window is None:
                probability, confidence = self._summarise(slices, tuple(slices.shape[2:]), sample)
            elif self.fill:
                probability, confidence = self._look(
                    slices, locate_in_photo(slices, plain, self.window, self.fill), sample
                )
            else:
                probability, confidence = self._look(
                    slices, locate_in_volume(slices, plain, self.window, slice_mm), sample
                )
        return MetaTensor(probability.permute(1, 2, 3, 0)[None].to(device), meta={"confidence": confidence})

    def _look(self, slices: Tensor, location: Location, sample: Callable[[Tensor], Tensor]) -> tuple[Tensor, float]:
        window, span, size = location.window, location.slices, tuple(slices.shape[2:])
        side = self.window if self.fill and self.window else window.side
        close, confidence = self._summarise(window.cut(slices[span], fill=-1), (side, side), sample)
        cut_off = (span.start > 0 and close[0].max() > 0.5) or (span.stop < len(slices) and close[-1].max() > 0.5)
        if cut_off:
            return self._look(slices, Location(window, slice(0, len(slices)), location.overview), sample)
        # What the search saw elsewhere stays out of the mask, and shows as uncertainty.
        probability = location.overview.clamp(max=0.49)
        covered = window.paste(torch.ones(window.side, window.side), size) > 0
        probability[span] = torch.where(covered, window.paste(close, size), probability[span])
        return probability, confidence

    def _summarise(
        self, slices: Tensor, size: tuple[int, ...], sample: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, float]:
        total, masks = torch.zeros(()), []
        for number in range(self.passes):
            zoom, flip = self.zooms[number % len(self.zooms)], [2] if self.mirror and number % 2 else []
            view = resize(slices, tuple(round(length * zoom) for length in size)).flip(flip)
            probability = resize(sample(view).flip(flip), tuple(slices.shape[2:]))
            total = total + probability
            masks.append(probability.transpose(0, 1) > 0.5)
        return total / self.passes, mean_pairwise_dice(torch.stack(masks))

    def _in_batches(self, forward: Callable[[Tensor], Tensor], device: torch.device, slices: Tensor) -> Tensor:
        height, width = slices.shape[2:]
        padding = (0, -width % self.pad_to_multiple, 0, -height % self.pad_to_multiple)
        batches = slices.split(max(1, _BATCH_PIXELS.get(device.type, _BATCH_PIXELS["cpu"]) // (height * width)))
        with autocast(device, self.precision):
            results = [forward(nn.functional.pad(batch.to(device), padding, value=-1)).cpu() for batch in batches]
        return torch.cat(results)[..., :height, :width]

"""Monte Carlo inference of a 2D network on a volume or a photograph."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from monai.data.meta_tensor import MetaTensor
from monai.inferers.inferer import Inferer
from scipy import ndimage
from torch import Tensor, nn

from ..errors import InputError
from ..images.windows import Window, resize
from ..networks.monte_carlo import RANDOMNESS_LOCK, mean_pairwise_dice, predict, sample_dropout
from ..system.hardware import autocast
from .locating import Location, Predictor, in_tiles, locate_in_photo, locate_in_volume

_BATCH_PIXELS = {"cpu": 100_000, "cuda": 8_000_000}
_MOST_SHRINKING = 1.25  # of a large organ, to fit the window
_TIE = 0.1  # in confidence


class MonteCarloInferer(Inferer):
    """The mean probability over several passes with dropout on, each on another view of the image.

    (1, C, H, W, D) gives (1, K, H, W, D), a `MetaTensor` whose meta "confidence" is the mean pairwise Dice of the
    passes. Each case is seeded alike, so it gives the same result alone or in any batch. A network that comes in
    training mode is not seeded: MONAI Label's epistemic scoring asks for fresh samples that way.

    Args:
        passes: at least 2.
        window: first locate the object, then sample only a window of this side around it. None samples whole slices.
        tile: without a window, go over the slices in tiles of this side. None takes them in one piece.
        fill: for photographs, zoom so that the object spans this share of the window.
        zooms: pass n sees the image enlarged by `zooms[n % len(zooms)]`.
        mirror: flip every second pass left to right.
        smooth_mm: the deviation of a Gaussian that smooths the mean probability across slices.
        pad_to_multiple: for networks that need sides divisible by it.
        precision: "auto", "bf16" or "float32".
    """

    def __init__(
        self,
        passes: int = 4,
        window: int | None = None,
        tile: int | None = None,
        fill: float | None = None,
        zooms: Sequence[float] = (1.0,),
        mirror: bool = False,
        smooth_mm: float = 0.0,
        pad_to_multiple: int = 16,
        precision: str = "auto",
    ) -> None:
        if passes < 2:
            raise InputError(f"The confidence compares passes, so it needs at least 2, not {passes}.")
        self.passes, self.window, self.fill, self.zooms = passes, window, fill, zooms
        self.mirror, self.smooth_mm = mirror, smooth_mm
        self.tile, self.pad_to_multiple, self.precision = tile, pad_to_multiple, precision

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
                tiled = partial(in_tiles, sample, self.tile) if self.tile else sample
                looks = [self._summarise(partial(_whole_view, slices), tiled)]
            elif self.fill:
                looks = [self._look(slices, locate_in_photo(slices, plain, self.window, self.fill), sample)]
            else:
                locations = locate_in_volume(slices, plain, self.window, slice_mm)
                looks = [self._look(slices, location, sample) for location in locations]
        probability, confidence = _choose(looks)
        if self.smooth_mm and len(slices) > 1:
            smooth = ndimage.gaussian_filter1d(probability.numpy(), self.smooth_mm / slice_mm, axis=0, truncate=3)
            probability = torch.from_numpy(smooth)
        return MetaTensor(probability.permute(1, 2, 3, 0)[None].to(device), meta={"confidence": confidence})

    def _look(self, slices: Tensor, location: Location, sample: Predictor) -> tuple[Tensor, float]:
        window, span, size = location.window, location.slices, tuple(slices.shape[2:])
        assert self.window is not None
        side = self.window if self.fill else max(self.window, round(window.side / _MOST_SHRINKING))
        view = partial(_close_view, slices[span], window, side, None if self.fill else -1)
        close, confidence = self._summarise(view, partial(in_tiles, sample, self.window))
        if not self.fill and (wider := location.widened(close > 0.5)) is not location:
            return self._look(slices, wider, sample)
        # What the search saw elsewhere stays out of the mask, and shows as uncertainty.
        probability = location.overview.clamp(max=0.49)
        covered = window.paste(torch.ones(window.side, window.side), size) > 0
        probability[span] = torch.where(covered, window.paste(close, size), probability[span])
        return probability, confidence

    def _summarise(self, view: Callable[[float, Predictor], Tensor], sample: Predictor) -> tuple[Tensor, float]:
        """`view` takes a zoom and a way of sampling, and gives one pass's probabilities."""
        total, masks = torch.zeros(()), []
        for number in range(self.passes):
            flipped = self.mirror and number % 2
            probability = view(self.zooms[number % len(self.zooms)], partial(_mirrored, sample) if flipped else sample)
            total = total + probability
            masks.append(probability.transpose(0, 1) > 0.5)
        return total / self.passes, mean_pairwise_dice(torch.stack(masks))

    def _in_batches(self, forward: Predictor, device: torch.device, slices: Tensor) -> Tensor:
        height, width = slices.shape[2:]
        padding = (0, -width % self.pad_to_multiple, 0, -height % self.pad_to_multiple)
        batches = slices.split(max(1, _BATCH_PIXELS.get(device.type, _BATCH_PIXELS["cpu"]) // (height * width)))
        with autocast(device, self.precision):
            results = [forward(nn.functional.pad(batch.to(device), padding, "replicate")).cpu() for batch in batches]
        return torch.cat(results)[..., :height, :width]


def _choose(looks: list[tuple[Tensor, float]]) -> tuple[Tensor, float]:
    """The first of the most confident looks. A second one of another object halves its confidence."""
    best = max(confidence for _, confidence in looks)
    (chosen, confidence), *rivals = (look for look in looks if look[1] >= best - _TIE)
    contested = any(not ((chosen > 0.5) & (rival > 0.5)).any() for rival, _ in rivals)
    return chosen, confidence / 2 if contested else confidence


def _mirrored(sample: Predictor, slices: Tensor) -> Tensor:
    return sample(slices.flip(2)).flip(2)


def _whole_view(slices: Tensor, zoom: float, sample: Predictor) -> Tensor:
    size = tuple(slices.shape[2:])
    return resize(sample(resize(slices, tuple(round(length * zoom) for length in size))), size)


def _close_view(
    slices: Tensor, window: Window, side: int, fill: float | None, zoom: float, sample: Predictor
) -> Tensor:
    """The zoom changes how much is cut, so that the network gets the size that it was trained on."""
    seen = window.scaled(1 / zoom)
    probability = resize(sample(resize(seen.cut(slices, fill), (side, side))), (seen.side, seen.side))
    return window.seen_from(seen).cut(probability, fill=0)

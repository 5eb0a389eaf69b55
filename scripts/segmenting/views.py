"""Monte Carlo inference: the mean of several passes with dropout on, each on another view of the image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from ..images.windows import Window, resize
from ..model.plan import Plan
from ..model.searches import PhotoPyramid, VolumeSearch
from ..networks.monte_carlo import mean_pairwise_dice, predict_without_dropout, sample_dropout
from ..transforms.preprocessing import Slices
from .photo_search import PhotoSearch
from .tiles import BLACK, Forward, in_batches, in_tiles
from .volume_search import Location, search_volume

_JUST_BELOW_HALF = 0.49


@dataclass(frozen=True)
class Look:
    """(D, K, H, W) mean probabilities, and the mean pairwise Dice of the passes."""

    probability: Tensor
    agreement: float


class Viewer:
    """Looks at one image as a plan says."""

    def __init__(self, slices: Slices, network: nn.Module, plan: Plan, device: torch.device) -> None:
        self.plan, self.slice_mm = plan, slices.spacing[2]
        self.slices = slices.pixels.permute(3, 0, 1, 2)
        self.mirror = plan.views.mirror and not slices.sagittal
        self._plain: Forward = partial(in_batches, partial(predict_without_dropout, network), plan, device)
        self._sampled: Forward = partial(in_batches, lambda images: sample_dropout(network, images, 1)[0], plan, device)

    def look(self) -> tuple[Look, bool]:
        """The object; and whether a rival, apart from it, is about as convincing."""
        search = self.plan.search
        if search.way == "volume_search":
            return self._in_volume(search)
        if search.way == "photo_pyramid":
            return self._in_photo(search)
        forward = partial(in_tiles, self._sampled, self.plan) if search.in_tiles else self._sampled
        return self._average(partial(_whole_view, self.slices), forward), False

    def _in_volume(self, search: VolumeSearch) -> tuple[Look, bool]:
        tiled = partial(in_tiles, self._plain, self.plan)
        locations = search_volume(self.slices, self.slice_mm, tiled, search, self.plan.patch)
        looks = [self._whole_object(location, search) for location in locations]
        best = max(look.agreement for look in looks)
        chosen, *tied = (look for look in looks if look.agreement >= best - search.tie)
        return chosen, _any_apart_from(chosen, tied)

    def _whole_object(self, location: Location, search: VolumeSearch) -> Look:
        window, span = location.window, location.slices
        side = max(self.plan.patch, round(window.side / search.most_shrinking))
        close = self._close_look(self.slices[span], window, side, BLACK)
        if (wider := location.widened(close.probability > 0.5, search.widening)) is not location:
            return self._whole_object(wider, search)
        # What the search saw elsewhere stays out of the mask, and shows as uncertainty.
        probability, size = location.overview.clamp(max=_JUST_BELOW_HALF), tuple(self.slices.shape[2:])
        covered = window.paste(torch.ones(window.side, window.side), size) > 0
        probability[span] = torch.where(covered, window.paste(close.probability, size), probability[span])
        return Look(probability, close.agreement)

    def _in_photo(self, pyramid: PhotoPyramid) -> tuple[Look, bool]:
        looks = []
        for window in PhotoSearch(self.slices, self._plain, pyramid, self.plan.patch).find():
            close = self._close_look(self.slices, window, self.plan.patch, pad=None)
            looks.append(Look(window.paste(close.probability, tuple(self.slices.shape[2:])), close.agreement))
        chosen, *others = looks
        return chosen, _any_apart_from(chosen, [look for look in others if look.agreement >= self.plan.review.below])

    def _close_look(self, slices: Tensor, window: Window, side: int, pad: float | None) -> Look:
        return self._average(
            partial(_close_view, slices, window, side, pad), partial(in_tiles, self._sampled, self.plan)
        )

    def _average(self, view: Callable[[float, Forward], Tensor], forward: Forward) -> Look:
        """`view` takes a zoom and a way of running the network, and gives one pass's probabilities."""
        views, total, masks = self.plan.views, torch.zeros(()), []
        for number in range(views.passes):
            mirrored = self.mirror and number % 2
            zoom = views.zooms[number % len(views.zooms)]
            probability = view(zoom, partial(_mirrored, forward) if mirrored else forward)
            total = total + probability
            masks.append(probability.transpose(0, 1) > 0.5)
        return Look(total / views.passes, mean_pairwise_dice(torch.stack(masks)))


def _any_apart_from(chosen: Look, others: list[Look]) -> bool:
    masks = (look.probability > 0.5 for look in others)
    return any(mask.any() and not (mask & (chosen.probability > 0.5)).any() for mask in masks)


def _mirrored(forward: Forward, slices: Tensor) -> Tensor:
    return forward(slices.flip(2)).flip(2)


def _whole_view(slices: Tensor, zoom: float, forward: Forward) -> Tensor:
    size = tuple(slices.shape[2:])
    return resize(forward(resize(slices, tuple(round(length * zoom) for length in size))), size)


def _close_view(slices: Tensor, window: Window, side: int, pad: float | None, zoom: float, forward: Forward) -> Tensor:
    """The zoom changes how much is cut, so that the network gets the size that it was trained on."""
    seen = window.scaled(1 / zoom)
    probability = resize(forward(resize(seen.cut(slices, pad), (side, side))), (seen.side, seen.side))
    return window.seen_from(seen).cut(probability, pad=0)

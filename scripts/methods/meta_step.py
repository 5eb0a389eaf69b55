"""What the two meta-learning methods share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.slicewise import SlicewiseNetwork
from ..system.hardware import channels_last
from .method import Weights, trained_weights

_BAND_PIXELS = 5


class _WithFeatures(nn.Module):
    def __init__(self, network: SlicewiseNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, list[Tensor]]:
        decoded = self.network.decode_features(self.network.encode(channels_last(image)))
        return self.network.to_logits(decoded[-1], list(image.shape[2:])), decoded


def run(network: SlicewiseNetwork, image: Tensor, weights: Weights | None = None) -> tuple[Tensor, list[Tensor]]:
    """Logits and the last two decoder stages, with the network's own weights or with fast ones."""
    replaced = {f"network.{name}": tensor for name, tensor in (weights or {}).items()}
    result: tuple[Tensor, list[Tensor]] = torch.func.functional_call(_WithFeatures(network), replaced, (image,))
    return result


def inner_gradient(network: nn.Module, loss: Tensor) -> tuple[Weights, Tensor]:
    """The detached gradient, and a stand-in for `loss` with its value and gradient that needs no second backward."""
    weights = trained_weights(network)
    gradients = torch.autograd.grad(loss, list(weights.values()), retain_graph=True)
    linear = torch.stack([(w * g).sum() for w, g in zip(weights.values(), gradients, strict=True)]).sum()
    return dict(zip(weights, gradients, strict=True)), loss.detach() + (linear - linear.detach())


def contour_and_band(label: Tensor) -> tuple[Tensor, Tensor]:
    """The mask less one erosion, and five dilations less the mask."""
    mask = (label > 0.5).float()
    return mask + F.max_pool2d(-mask, 3, 1, 1), F.max_pool2d(mask, 2 * _BAND_PIXELS + 1, 1, _BAND_PIXELS) - mask


def region_means(features: Tensor, regions: Tensor) -> Tensor:
    """(B, K, C): features averaged over each of (B, K, H, W) regions; zero where a region is empty."""
    weights = F.interpolate(regions, features.shape[2:], mode="area")
    return torch.einsum("bchw,bkhw->bkc", features.float(), weights).float() / weights.sum(dim=(2, 3))[..., None].clamp(
        min=1e-6
    )

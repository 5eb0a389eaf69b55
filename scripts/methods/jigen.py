"""JiGen (Carlucci et al., 2019)."""

import itertools

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.slicewise import SlicewiseNetwork
from ..system.hardware import channels_last
from .method import Batch, Method


def distant_permutations(count: int) -> Tensor:
    """The identity, then orders of nine tiles, each chosen as far in Hamming distance from the others as can be."""
    candidates = np.array(list(itertools.permutations(range(9))), np.int8)
    chosen, nearest = [candidates[0]], np.full(len(candidates), 9)
    for _ in range(count):
        nearest = np.minimum(nearest, (candidates != chosen[-1]).sum(axis=1))
        chosen.append(candidates[nearest.argmax()])
    return torch.from_numpy(np.stack(chosen)).long()


def shuffle_tiles(images: Tensor, orders: Tensor) -> Tensor:
    """Rearrange each image's 3x3 tiles; a remainder of a pixel or two stays in place."""
    height, width = (length // 3 * 3 for length in images.shape[2:])
    tiles = images[..., :height, :width].unflatten(3, (3, -1)).unflatten(2, (3, -1)).permute(0, 2, 4, 1, 3, 5)
    moved = tiles.flatten(1, 2)[torch.arange(len(images))[:, None], orders].unflatten(1, (3, 3))
    shuffled = images.clone()
    shuffled[..., :height, :width] = moved.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
    return shuffled


class JiGen(Method):
    """A head on the pooled bottleneck names the order of a jigsaw; only whole images are segmented.

    Args:
        weight: of the jigsaw's cross-entropy.
        keep_whole: the chance that an image is not drawn for shuffling.
    """

    def __init__(
        self,
        network: SlicewiseNetwork,
        loss: nn.Module,
        weight: float = 0.7,
        keep_whole: float = 0.9,
        permutations: int = 30,
    ) -> None:
        super().__init__(network, loss)
        self.weight, self.keep_whole, self.orders = weight, keep_whole, distant_permutations(permutations)
        self.head = nn.Linear(self.stages.bottleneck_channels, permutations + 1)

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        image = batch["image"]
        order = torch.randint(len(self.orders), (len(image),)) * (torch.rand(len(image)) >= self.keep_whole)
        features = self.stages.encode(channels_last(shuffle_tiles(image, self.orders[order])))
        logits, whole = self.stages.decode(features, list(image.shape[2:])), (order == 0).nonzero()[:, 0]
        guess = self.head(features[-1].mean(dim=(2, 3))).float()
        return {
            "segmentation": self.loss(logits[whole], batch["label"][whole]) if len(whole) else logits.sum() * 0,
            "jigsaw": self.weight * F.cross_entropy(guess, order.to(image.device)),
        }

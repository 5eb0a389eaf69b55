"""Mixup (Zhang et al., 2018)."""

import torch
from torch import Tensor, nn

from ..system.hardware import channels_last
from .method import Batch, Method


class Mixup(Method):
    """Train on lam x + (1 - lam) x', with the loss lam L(p, y) + (1 - lam) L(p, y'); one lam ~ Beta(alpha, alpha).

    Mixing the masks instead would be the same for BCE, but not for Dice.
    """

    def __init__(self, network: nn.Module, loss: nn.Module, alpha: float = 1.0) -> None:
        super().__init__(network, loss)
        self.share = torch.distributions.Beta(float(alpha), float(alpha))

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        image, label = batch["image"], batch["label"]
        share, partners = float(self.share.sample()), torch.randperm(len(image))
        logits = self.network(channels_last(torch.lerp(image[partners], image, share)))
        return {"segmentation": share * self.loss(logits, label) + (1 - share) * self.loss(logits, label[partners])}

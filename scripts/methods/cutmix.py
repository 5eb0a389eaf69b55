"""CutMix (Yun et al., 2019)."""

import torch
from torch import Tensor, nn

from .erm import Erm
from .method import Batch


class CutMix(Erm):
    """With probability `prob`, paste one box of another image of the batch, and of its mask, into each.

    The box has sides sqrt(1 - lam) of the image's, lam ~ U(0, 1); it is centred anywhere and clipped.
    """

    def __init__(self, network: nn.Module, loss: nn.Module, prob: float = 0.5) -> None:
        super().__init__(network, loss)
        self.prob = prob

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        return super().forward(self.paste(batch) if torch.rand(()) < self.prob else batch, progress)

    def paste(self, batch: Batch) -> Batch:
        size = torch.tensor(batch["image"].shape[2:])
        centre, half = torch.rand(2) * size, (1 - torch.rand(())).sqrt() * size / 2
        rows, columns = (slice(max(0, int(c - h)), int(c + h)) for c, h in zip(centre, half, strict=True))
        partners, pasted = torch.randperm(len(batch["image"])), {}
        for key in ("image", "label"):
            pasted[key] = batch[key].clone()
            pasted[key][..., rows, columns] = batch[key][partners][..., rows, columns]
        return pasted

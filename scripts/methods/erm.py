"""Plain supervised training."""

from torch import Tensor

from ..system.hardware import channels_last
from .method import Batch, Method


class Erm(Method):
    """Empirical risk minimisation: pool the source sites and minimise the segmentation loss."""

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        return {"segmentation": self.loss(self.network(channels_last(batch["image"])), batch["label"])}

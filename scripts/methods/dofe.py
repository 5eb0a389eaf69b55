"""Domain-oriented feature embedding (Wang et al., TMI 2020)."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError
from ..networks.slicewise import SlicewiseNetwork
from ..system.hardware import channels_last
from .method import Batch, Method, require_sites


class DoFE(Method):
    """Trains a network built with `domain_prototypes`: it learns to tell the sites apart, and keeps their means.

    Args:
        weight: of the squared error between the predicted resemblance and a softened site code.
        momentum: of each site's prototype. The first batch sets it.
    """

    def __init__(
        self,
        network: SlicewiseNetwork,
        loss: nn.Module,
        sites: Mapping[str, int],
        weight: float = 0.1,
        momentum: float = 0.9,
    ) -> None:
        require_sites("DoFE", sites, 2)
        super().__init__(network, loss)
        if len(getattr(self._bank, "in_use", ())) < len(sites):
            raise InputError(f"DoFE on {len(sites)} sites needs --network_def::domain_prototypes {len(sites)} or more.")
        self.sites, self.weight, self.momentum = len(sites), weight, momentum

    @property
    def _bank(self) -> Any:
        return self.stages.enrichment

    def before_first_step(self) -> None:
        self._bank.in_use.copy_(torch.arange(len(self._bank.in_use)) < self.sites)

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        features = self.stages.encode(channels_last(batch["image"]))
        decoded = self.stages.decode_features(features)[-1]
        self._remember(decoded.detach().float().mean(dim=(2, 3)), batch["site"])
        resemblance = self._bank.resemblance(features[-1])
        logits = self.stages.to_logits(self._bank.enrich(decoded, resemblance), list(batch["image"].shape[2:]))
        code = self.soft_code(batch["site"]).to(logits.device)
        return {
            "segmentation": self.loss(logits, batch["label"]),
            "site": self.weight * F.mse_loss(resemblance[:, : self.sites], code),
        }

    def soft_code(self, sites: Tensor) -> Tensor:
        """U(0.8, 1) for the true site; the rest is split at random among the others."""
        own, share = F.one_hot(sites, self.sites), 0.8 + 0.2 * torch.rand(len(sites), 1)
        return own * share + (1 - share) * F.normalize(torch.rand(own.shape) * (1 - own), p=1, dim=1)

    def _remember(self, means: Tensor, sites: Tensor) -> None:
        for site in sites.unique().tolist():
            prototype = self._bank.prototypes[site]
            prototype.lerp_(means[sites == site].mean(dim=0), 1 - self.momentum * prototype.any().float())

"""Random amplitude mixup with domain-specific image restoration (Zhou et al., ECCV 2022)."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.slicewise import SlicewiseNetwork
from ..system.hardware import channels_last
from ..transforms.amplitude_mix import mix_amplitude
from .method import Batch, Method, require_sites


class Restorer(nn.Module):
    """Rebuilds an image from the bottleneck alone. Sites share the convolutions, and each has its own norms."""

    def __init__(self, width: int, sites: int) -> None:
        super().__init__()
        layers = [
            nn.Conv2d(channels, width >> stage + 1, kernel, padding=kernel // 2)
            for stage in range(4)
            for channels, kernel in ((width >> stage, 3), (width >> stage + 1, 1), (width >> stage + 1, 3))
        ]
        self.convolutions = nn.ModuleList(layers)
        self.norms = nn.ModuleList(nn.BatchNorm2d(layer.out_channels) for _ in range(sites) for layer in layers)
        self.head = nn.Conv2d(width >> 4, 3, 3, padding=1)

    def forward(self, features: Tensor, site: int, size: torch.Size) -> Tensor:
        for number, convolution in enumerate(self.convolutions):
            if number % 3 == 1:
                features = F.interpolate(features, scale_factor=2, mode="bilinear")
            features = F.relu(self.norms[site * len(self.convolutions) + number](convolution(features)))
        return F.interpolate(self.head(features).float(), size, mode="bilinear").tanh()


class Dsir(Method):
    """Segment x and a copy restyled by another site, keep the two consistent, and restore x from the copy."""

    def __init__(
        self,
        network: SlicewiseNetwork,
        loss: nn.Module,
        sites: Mapping[str, int],
        window: float = 0.1,
        zero: float = 0.0,
        consistency_weight: float = 0.5,
        restoration_weight: float = 0.1,
    ) -> None:
        require_sites("DSIR", sites, 2)
        super().__init__(network, loss)
        self.restorer = Restorer(self.stages.bottleneck_channels, len(sites))
        self.window, self.zero = window, zero
        self.consistency_weight, self.restoration_weight = consistency_weight, restoration_weight

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        image, label, sites = batch["image"], batch["label"], batch["site"]
        share = torch.randint(10, (len(image),), device=image.device) / 10
        features = self.stages.encode(
            channels_last(mix_amplitude(image, batch["partner"], share, self.window, self.zero).clamp(-1, 1))
        )
        restyled, plain = self.stages.decode(features, list(image.shape[2:])), self.network(channels_last(image))
        restoration = [
            F.mse_loss(self.restorer(features[-1][sites == site], site, image.shape[2:]), image[sites == site])
            for site in sites.unique().tolist()
        ]
        # The two Bernoulli KLs add up to the difference in probability times the difference in logits.
        # The original averages over foreground and background, hence the half.
        symmetric_kl = ((plain.sigmoid() - restyled.sigmoid()) * (plain - restyled)).mean() / 2
        return {
            "segmentation": self.loss(plain, label) + self.loss(restyled, label),
            "consistency": self.consistency_weight * symmetric_kl,
            "restoration": self.restoration_weight * torch.stack(restoration).sum(),
        }

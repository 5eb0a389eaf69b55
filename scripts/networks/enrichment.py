"""DoFE's domain prototypes, which are part of the deployed network."""

import torch
from torch import Tensor, nn


class NoEnrichment(nn.Module):
    def forward(self, decoded: Tensor, bottleneck: Tensor) -> Tensor:
        return decoded


class DomainEnrichment(nn.Module):
    """h + tanh(conv(h)) times the prototypes of the source sites, blended by how much the image resembles each.

    Args:
        slots: the most sites that it can hold. It is fixed so that the network's shape does not depend on the data.
    """

    prototypes: Tensor
    in_use: Tensor

    def __init__(self, slots: int, bottleneck_channels: int, decoded_channels: int) -> None:
        super().__init__()
        self.site_head = nn.Sequential(
            nn.AdaptiveMaxPool2d(1),
            nn.BatchNorm2d(bottleneck_channels),
            nn.ReLU(),
            nn.Conv2d(bottleneck_channels, slots, 1),
        )
        self.gate = nn.Conv2d(decoded_channels, decoded_channels, 1, bias=False)
        self.register_buffer("prototypes", torch.zeros(slots, decoded_channels))
        self.register_buffer("in_use", torch.ones(slots, dtype=torch.bool))

    def resemblance(self, bottleneck: Tensor) -> Tensor:
        return self.site_head(bottleneck).flatten(1).float().masked_fill(~self.in_use, -1e4).softmax(dim=1)

    def enrich(self, decoded: Tensor, resemblance: Tensor) -> Tensor:
        return decoded + self.gate(decoded).tanh() * (resemblance @ self.prototypes.clone())[:, :, None, None]

    def forward(self, decoded: Tensor, bottleneck: Tensor) -> Tensor:
        return self.enrich(decoded, self.resemblance(bottleneck))

"""What the project's two networks share."""

import torch.nn.functional as F
from torch import Tensor, nn

from .enrichment import DomainEnrichment, NoEnrichment


class SlicewiseNetwork(nn.Module):
    """A 2D encoder-decoder that also takes a volume, (B, C, H, W, D), one slice at a time.

    `encode` holds no dropout, so Monte Carlo samples of one input share it and repeat only `decode`.
    """

    def __init__(self, bottleneck_channels: int, decoded_channels: list[int], domain_prototypes: int) -> None:
        super().__init__()
        self.bottleneck_channels, self.decoded_channels = bottleneck_channels, decoded_channels
        self.enrichment = (
            DomainEnrichment(domain_prototypes, bottleneck_channels, decoded_channels[-1])
            if domain_prototypes
            else NoEnrichment()
        )

    def encode(self, image: Tensor) -> list[Tensor]:
        """Feature maps from fine to coarse; the last is the bottleneck."""
        raise NotImplementedError

    def decode_features(self, features: list[Tensor]) -> list[Tensor]:
        """The last two decoder stages, coarse then fine."""
        raise NotImplementedError

    def decode(self, features: list[Tensor], size: list[int]) -> Tensor:
        return self.to_logits(self.enrichment(self.decode_features(features)[-1], features[-1]), size)

    def to_logits(self, decoded: Tensor, size: list[int]) -> Tensor:
        logits = self.head(decoded).float()  # type: ignore[operator]
        return logits if list(logits.shape[2:]) == size else F.interpolate(logits, size=size, mode="bilinear")

    def forward(self, image: Tensor) -> Tensor:
        size = [image.shape[2], image.shape[3]]
        if image.dim() == 4:
            return self.decode(self.encode(image), size)
        logits = self.decode(self.encode(image.permute(0, 4, 1, 2, 3).flatten(0, 1)), size)
        return logits.unflatten(0, [image.shape[0], image.shape[4]]).permute(0, 2, 3, 4, 1)

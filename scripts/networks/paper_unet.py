"""The network of the `paper` recipe."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .slicewise import SlicewiseNetwork, conv_norm_relu


def _level(in_channels: int, width: int, pool: bool) -> nn.Sequential:
    return nn.Sequential(
        nn.MaxPool2d(2) if pool else nn.Identity(),
        nn.Conv2d(in_channels, width, 3, padding=1),
        nn.BatchNorm2d(width),
        conv_norm_relu(width, width, 3),
        conv_norm_relu(width, width, 3),
    )


class _UpStage(nn.Module):
    def __init__(self, width: int, first: bool) -> None:
        super().__init__()
        self.narrow = nn.Identity() if first else conv_norm_relu(2 * width, width, 3)
        self.halve = nn.Conv2d(width, width // 2, 1)
        self.norm = nn.BatchNorm2d(width // 2)
        self.refine = conv_norm_relu(width, width, 3)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        # A 1x1 convolution commutes with bilinear upsampling, so it runs at the small size.
        upsampled = F.interpolate(self.halve(self.narrow(deep)), size=skip.shape[2:], mode="bilinear")
        return self.refine(torch.cat([F.relu(self.norm(upsampled), inplace=True), skip], dim=1))


class PaperUNet(SlicewiseNetwork):
    """The five-level UNet that the paper takes from RAM-DSIR: 3,185,266 parameters with 3 channels in and 2 out.

    The original has no dropout. Here it follows the bottleneck and the first decoder stage.
    """

    def __init__(
        self,
        in_channels: int = 3,
        out_channels: int = 1,
        dropout: float = 0.1,
        width: int = 16,
        domain_prototypes: int = 0,
    ) -> None:
        super().__init__(16 * width, [4 * width, 2 * width], domain_prototypes)
        self.encoder = nn.ModuleList(
            [_level(in_channels, width, pool=False)] + [_level(width << n, 2 * width << n, pool=True) for n in range(4)]
        )
        self.dropout = nn.Dropout2d(float(dropout))
        self.up4 = _UpStage(16 * width, first=True)
        self.up3 = _UpStage(8 * width, first=False)
        self.up2 = _UpStage(4 * width, first=False)
        self.up1 = _UpStage(2 * width, first=False)
        self.head = nn.Conv2d(2 * width, out_channels, 3, padding=1)

    def encode(self, image: Tensor) -> list[Tensor]:
        features = []
        for level in self.encoder:
            image = level(image)
            features.append(image)
        return features

    def decode_features(self, features: list[Tensor]) -> list[Tensor]:
        eighth = self.dropout(self.up4(self.dropout(features[4]), features[3]))
        half = self.up2(self.up3(eighth, features[2]), features[1])
        return [half, self.up1(half, features[0])]

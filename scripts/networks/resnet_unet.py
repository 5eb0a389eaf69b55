"""The default network: a light UNet decoder on the first three stages of ResNet-18."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from monai.networks.nets.resnet import ResNetBlock
from torch import Tensor, nn

from .slicewise import SlicewiseNetwork


class _HalvingProjection(nn.Conv2d):
    """A 1x1 convolution of stride 2. oneDNN's own corrupts memory in backward on few channels-last channels."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 1, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        return F.conv2d(input[:, :, ::2, ::2], self.weight)


def _stage(in_channels: int, out_channels: int, stride: int) -> nn.Sequential:
    shortcut = None
    if stride > 1:
        shortcut = nn.Sequential(_HalvingProjection(in_channels, out_channels), nn.BatchNorm2d(out_channels))
    return nn.Sequential(
        ResNetBlock(in_channels, out_channels, spatial_dims=2, stride=stride, downsample=shortcut),
        ResNetBlock(out_channels, out_channels, spatial_dims=2),
    )


class ResNetEncoder(nn.Module):
    """Stem and stages 1-3 of ResNet-18, under the parameter names of timm and torchvision."""

    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(in_channels, width, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.layer1 = _stage(width, width, 1)
        self.layer2 = _stage(width, 2 * width, 2)
        self.layer3 = _stage(2 * width, 4 * width, 2)

    def forward(self, image: Tensor) -> list[Tensor]:
        half = F.relu(self.bn1(self.conv1(image)), inplace=True)
        quarter = self.layer1(F.max_pool2d(half, 3, 2, 1))
        eighth = self.layer2(quarter)
        return [half, quarter, eighth, self.layer3(eighth)]


class _UpStage(nn.Module):
    """Upsample, join the skip, 1x1, 3x3.

    A 1x1 convolution commutes with bilinear upsampling, so the deep half of it runs at the small size.
    """

    def __init__(self, deep_channels: int, skip_channels: int, width: int) -> None:
        super().__init__()
        self.deep = nn.Conv2d(deep_channels, width, 1, bias=False)
        self.skip = nn.Conv2d(skip_channels, width, 1, bias=False)
        self.norm = nn.BatchNorm2d(width)
        self.refine = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)
        )

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        joined = self.skip(skip) + F.interpolate(self.deep(deep), size=skip.shape[2:], mode="bilinear")
        return self.refine(F.relu(self.norm(joined), inplace=True))


class ResNetUNet(SlicewiseNetwork):
    """UNet whose encoder takes ImageNet ResNet-18 weights; 2.9 M parameters, any input size.

    Building it downloads nothing: `InitialWeights` fills the encoder before a fresh training.

    Args:
        in_channels: neighbouring slices, or colours.
        out_channels: one logit per structure.
        dropout: channel dropout at the bottleneck and after the first decoder stage.
        encoder_width: 64 is ResNet-18; other widths have no pretrained weights.
        decoder_widths: channels at 1/8, 1/4 and 1/2 of the input size.
        domain_prototypes: room for this many sites in the DoFE method; 0 for every other.
    """

    def __init__(
        self,
        in_channels: int = 3,
        out_channels: int = 1,
        dropout: float = 0.1,
        encoder_width: int = 64,
        decoder_widths: Sequence[int] = (96, 48, 32),
        domain_prototypes: int = 0,
    ) -> None:
        eighth, quarter, half = decoder_widths
        super().__init__(4 * encoder_width, [quarter, half], domain_prototypes)
        self.encoder = ResNetEncoder(in_channels, encoder_width)
        self.dropout = nn.Dropout2d(float(dropout))
        self.up3 = _UpStage(4 * encoder_width, 2 * encoder_width, eighth)
        self.up2 = _UpStage(eighth, encoder_width, quarter)
        self.up1 = _UpStage(quarter, encoder_width, half)
        self.head = nn.Conv2d(half, out_channels, 1)
        # Most pixels are background; starting there saves the first steps of a short training.
        with torch.no_grad():
            self.head.get_parameter("bias").fill_(-2.0)
        # The default of 0.1 would leave the model with the statistics of its last hundred slices.
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = 0.03

    def encode(self, image: Tensor) -> list[Tensor]:
        return self.encoder(image)

    def decode_features(self, features: list[Tensor]) -> list[Tensor]:
        eighth = self.dropout(self.up3(self.dropout(features[3]), features[2]))
        quarter = self.up2(eighth, features[1])
        return [quarter, self.up1(quarter, features[0])]

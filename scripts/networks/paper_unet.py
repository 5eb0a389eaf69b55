"""The network of the `paper` recipe."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from .slicewise import SlicewiseNetwork


class _ConvNorm(nn.Module):
    """A convolution and batch norm. Passes that do not train, ten of a step's twelve, run them as one convolution."""

    def __init__(self, in_channels: int, out_channels: int, kernel: int = 3, relu: bool = True) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, kernel, padding=kernel // 2)
        self.norm = nn.BatchNorm2d(out_channels)
        self.activation = nn.ReLU(inplace=True) if relu else nn.Identity()

    def forward(self, image: Tensor, size: list[int] | None = None) -> Tensor:
        """With `size`, the convolution's output is upsampled to it before the norm."""
        folded = not (torch.jit.is_scripting() or self.norm.training or torch.is_grad_enabled())
        features = self._folded(image) if folded else self.conv(image)
        if size is not None:
            features = F.interpolate(features, size=size, mode="bilinear")
        return self.activation(features if folded else self.norm(features))

    @torch.jit.unused
    def _folded(self, image: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        statistics = (norm.running_mean, norm.running_var, norm.eps)
        weight, bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics, norm.weight, norm.bias)
        # Autocast would keep a copy of each new weight that requires a gradient.
        return F.conv2d(image, weight.detach(), bias.detach(), padding=conv.padding)


def _level(in_channels: int, width: int, pool: bool) -> nn.Sequential:
    return nn.Sequential(
        nn.MaxPool2d(2) if pool else nn.Identity(),
        _ConvNorm(in_channels, width, relu=False),
        _ConvNorm(width, width),
        _ConvNorm(width, width),
    )


class _UpStage(nn.Module):
    def __init__(self, width: int, first: bool) -> None:
        super().__init__()
        self.narrow = nn.Identity() if first else _ConvNorm(2 * width, width)
        self.halve = _ConvNorm(width, width // 2, kernel=1)
        self.refine = _ConvNorm(width, width)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        # A 1x1 convolution commutes with bilinear upsampling, so it runs at the small size.
        upsampled = self.halve(self.narrow(deep), [skip.shape[2], skip.shape[3]])
        # On a CPU, channels-last images join five times as fast when the channels are the last index too.
        joined = torch.cat([upsampled.permute(0, 2, 3, 1), skip.permute(0, 2, 3, 1)], dim=3)
        return self.refine(joined.permute(0, 3, 1, 2))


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

"""Keeping pretrained layers as they are."""

from collections.abc import Sequence

from torch import nn

from ..errors import InputError


def with_frozen_layers(network: nn.Module, layers: Sequence[str]) -> nn.Module:
    """`network` itself, with no gradient for those of the named submodules that it has.

    Their norm statistics still follow the data.
    """
    if not isinstance(layers, (list, tuple)):
        raise InputError(
            f"frozen_layers is {layers!r}; give a list of quoted names, as in \"['encoder.conv1']\", or []."
        )
    for name, module in network.named_modules():
        if name in layers:
            module.requires_grad_(False)
    return network

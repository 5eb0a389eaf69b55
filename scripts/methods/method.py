"""The interface between the trainer and a way of training."""

from collections.abc import Mapping
from typing import Any, cast

from torch import Tensor, nn

from ..errors import InputError, TooFewSitesError
from ..networks.slicewise import SlicewiseNetwork

Batch = Mapping[str, Tensor]
Weights = dict[str, Tensor]


class Method(nn.Module):
    """Holds the network and any heads or teacher, and maps a batch to named loss terms.

    The trainer sums the terms, and owns backward, optimiser and precision. Only `network` is deployed.
    """

    def __init__(self, network: nn.Module, loss: nn.Module) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """`progress` runs from 0 to 1 over the training."""
        raise NotImplementedError

    def before_first_step(self) -> None:
        """Called once the network has its initial weights; not when a run is resumed."""

    def after_step(self, done: int, total: int) -> None:
        """Called after each optimiser step."""

    @property
    def stages(self) -> SlicewiseNetwork:
        """The network, for a method that reaches inside it."""
        if not hasattr(self.network, "decode_features"):
            raise InputError(f"{type(self).__name__} needs a network's features; use ResNetUNet or PaperUNet.")
        return cast(SlicewiseNetwork, self.network)

    def parameter_groups(self, learning_rate: float, decoder_rate_factor: float = 1.0) -> list[dict[str, Any]]:
        """The optimiser's groups. What lies outside `network.encoder` can learn faster than a pretrained encoder."""
        trained = trained_weights(self)
        encoder = [trained.pop(name) for name in list(trained) if ".encoder." in name]
        if not encoder:
            return [{"params": list(trained.values()), "lr": learning_rate}]
        return [
            {"params": encoder, "lr": learning_rate},
            {"params": list(trained.values()), "lr": learning_rate * decoder_rate_factor},
        ]


def trained_weights(network: nn.Module) -> Weights:
    return {name: weight for name, weight in network.named_parameters() if weight.requires_grad}


def require_sites(method: str, sites: Mapping[str, int], minimum: int) -> None:
    if len(sites) < minimum:
        raise TooFewSitesError(
            f"{method} needs at least {minimum} source sites, and the training data has {len(sites)}."
        )

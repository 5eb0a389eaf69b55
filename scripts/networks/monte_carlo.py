"""Monte Carlo dropout: sampling a network, and what the samples say."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.dropout import _DropoutNd

from ..errors import InputError
from ..system.hardware import channels_last


def binary_entropy(probability: Tensor) -> Tensor:
    """-p ln p - (1 - p) ln(1 - p), in nats: 0 at 0 and 1, ln 2 at one half."""
    probability = probability.float()
    return torch.special.entr(probability) + torch.special.entr(1 - probability)


def has_dropout(network: nn.Module) -> bool:
    return any(isinstance(module, _DropoutNd) and module.p > 0 for module in network.modules())


@contextmanager
def frozen_norms(network: nn.Module, dropout: bool) -> Iterator[None]:
    """Evaluation mode, so that passes never change norm statistics, with dropout as asked."""
    switched = [m for m in network.modules() if m.training != (dropout and isinstance(m, _DropoutNd))]
    for module in switched:
        module.training = not module.training
    try:
        yield
    finally:
        for module in switched:
            module.training = not module.training


@torch.no_grad()
def predict_without_dropout(network: nn.Module, images: Tensor) -> Tensor:
    """Probabilities with dropout off."""
    with frozen_norms(network, dropout=False):
        return network(channels_last(images)).float().sigmoid()


@torch.no_grad()
def sample_dropout(network: nn.Module, images: Tensor, passes: int) -> Tensor:
    """(passes, B, K, H, W) probabilities with dropout on.

    A network with `encode` and `decode`, whose encoder holds no dropout, is encoded once for all passes.
    """
    images = channels_last(images)
    encode, decode = getattr(network, "encode", None), getattr(network, "decode_features", None)
    with frozen_norms(network, dropout=True):
        if encode and decode:
            features = encode(images)
            logits = [network.decode(features, list(images.shape[2:])) for _ in range(passes)]  # type: ignore[operator]
        else:
            logits = [network(images) for _ in range(passes)]
    return torch.stack(logits).float().sigmoid()


class MonteCarloDropout:
    """The mean of T stochastic passes: p = mean over t of sigmoid(g(x + noise_t)), dropout on.

    The pixel-wise uncertainty is `binary_entropy(p)`. No gradient flows, and norm statistics stay as they are.

    Args:
        passes: T.
        noise_std: deviation of the Gaussian input noise.
        share_noise: draw the noise once for all passes, which then share the encoder's work.

    Example:
        uncertainty = binary_entropy(MonteCarloDropout(passes=8)(teacher, images))
    """

    def __init__(self, passes: int = 8, noise_std: float = 0.1, share_noise: bool = False) -> None:
        if passes < 1:
            raise InputError(f"Monte Carlo dropout needs at least one pass, not {passes}.")
        self.passes, self.noise_std, self.share_noise = passes, noise_std, share_noise

    def __call__(self, network: nn.Module, images: Tensor) -> Tensor:
        if self.share_noise or not self.noise_std:
            return sample_dropout(network, self._noisy(images), self.passes).mean(dim=0)
        # One large batch fills a GPU; on a CPU it only falls out of the cache.
        copies = self.passes if images.is_cuda else 1
        batches = (self._noisy(images.repeat(copies, 1, 1, 1)) for _ in range(self.passes // copies))
        samples = torch.cat([sample_dropout(network, batch, 1)[0] for batch in batches])
        return samples.unflatten(0, (self.passes, -1)).mean(dim=0)

    def _noisy(self, images: Tensor) -> Tensor:
        return images + self.noise_std * torch.randn_like(images)


def mean_pairwise_dice(masks: Tensor) -> float:
    """Agreement of (samples, K, ...) boolean masks: Dice of each pair, averaged over pairs and structures.

    A structure that no sample holds is left out. If that is all of them, or a pair is empty, the score is 0:
    finding nothing is never confident.
    """
    masks = masks.flatten(2)
    sizes = masks.count_nonzero(dim=2)
    present = sizes.sum(dim=0) > 0
    if not present.any():
        return 0.0
    scores = [
        2 * (masks[a] & masks[b]).count_nonzero(dim=1) / (sizes[a] + sizes[b]).clamp(min=1)
        for a, b in itertools.combinations(range(len(masks)), 2)
    ]
    return float(torch.stack(scores)[:, present].mean())

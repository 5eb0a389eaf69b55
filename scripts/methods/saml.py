"""Shape-aware meta-learning (Liu et al., MICCAI 2020)."""

import math
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.slicewise import SlicewiseNetwork
from .meta_step import contour_and_band, inner_gradient, region_means, run
from .method import Batch, Method, require_sites, trained_weights


def compactness(probability: Tensor, present: Tensor) -> Tensor:
    """The sum of (0.01 perimeter)^2 / (4 pi area) over the (B, K) structures that are `present`."""
    down, across = probability.diff(dim=2)[..., :-1], probability.diff(dim=3)[..., :-1, :]
    perimeter = 0.01 * (down.square() + across.square() + 1e-8).sqrt().sum(dim=(2, 3))
    return (present * perimeter.square() / (4 * math.pi * probability.sum(dim=(2, 3)) + 1e-8)).sum()


def semi_hard_triplet(embeddings: Tensor, classes: Tensor, valid: Tensor, margin: float) -> Tensor:
    """Each anchor and positive take the nearest negative beyond the positive, or else the farthest negative."""
    distance = (embeddings[:, None] - embeddings).square().sum(dim=2)
    both_valid, same = valid[:, None] & valid, classes[:, None] == classes
    positive = both_valid & same & ~torch.eye(len(classes), dtype=torch.bool, device=classes.device)
    negative = both_valid & ~same
    beyond = negative[:, None] & (distance[:, None] > distance[..., None])
    nearest_beyond = distance[:, None].expand_as(beyond).masked_fill(~beyond, 1e12).amin(dim=2)
    chosen = torch.where(beyond.any(dim=2), nearest_beyond, (distance * negative).amax(dim=1, keepdim=True))
    counted = positive & negative.any(dim=1, keepdim=True)
    return (F.relu(distance - chosen + margin) * counted).sum() / counted.sum().clamp(min=1)


class Saml(Method):
    """Step on two sites, then judge the stepped weights on a third, by its loss and by the shape of its masks.

    The loader gives three sites per batch; the last image's site is the meta-test one.
    """

    _MAX_GRADIENT_NORM, _MARGIN = 10.0, 10.0

    def __init__(
        self,
        network: SlicewiseNetwork,
        loss: nn.Module,
        sites: Mapping[str, int],
        inner_rate: float = 1e-4,
        compactness_weight: float = 1.0,
        smoothness_weight: float = 0.005,
    ) -> None:
        require_sites("SAML", sites, 3)
        super().__init__(network, loss)
        self.inner_rate, self.compactness_weight, self.smoothness_weight = (
            inner_rate,
            compactness_weight,
            smoothness_weight,
        )
        width = sum(self.stages.decoded_channels)
        self.embed = nn.Sequential(nn.Linear(width, 24), nn.LeakyReLU(), nn.Linear(24, 16), nn.LeakyReLU())

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        image, label, is_test = batch["image"], batch["label"], batch["site"] == batch["site"][-1]
        train, test = (~is_test).nonzero()[:, 0], is_test.nonzero()[:, 0]
        gradients, meta_train = inner_gradient(self.network, self.loss(run(self.stages, image[train])[0], label[train]))
        fast = {
            name: weight
            - self.inner_rate * gradients[name] / (gradients[name].norm() / self._MAX_GRADIENT_NORM).clamp(min=1)
            for name, weight in trained_weights(self.network).items()
        }
        # The smoothness term also looks at three meta-train images, from both of their sites.
        seen = torch.cat([train[:3], test])
        logits, decoded = run(self.stages, image[seen], fast)
        on_test = logits[-len(test) :]
        return {
            "meta_train": meta_train,
            "meta_test": self.loss(on_test, label[test]),
            "compactness": self.compactness_weight * compactness(on_test.sigmoid(), label[test].amax(dim=(2, 3)) > 0.5),
            "smoothness": self.smoothness_weight * self._smoothness(decoded, label[seen]),
        }

    def _smoothness(self, decoded: list[Tensor], label: Tensor) -> Tensor:
        """Contours should embed alike whatever the site, and unlike the bands around them."""
        regions = torch.cat(contour_and_band(label))
        pooled = torch.cat([region_means(stage.repeat(2, 1, 1, 1), regions) for stage in decoded], dim=2)
        classes = torch.arange(len(regions), device=label.device) // len(label)
        embedded, valid = self.embed(pooled).float(), regions.amax(dim=(2, 3)) > 0
        return torch.stack(
            [semi_hard_triplet(embedded[:, k], classes, valid[:, k], self._MARGIN) for k in range(label.shape[1])]
        ).sum()

"""Whether what was found in a photograph looks like what the model was trained on.

Monte Carlo passes agree on any bright round thing, a coin as much as an optic disc. Its texture gives it away: the
Mahalanobis distance of early encoder features from those of the training images.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..images.pieces import Box, box_centre, box_width
from ..images.windows import Window, resize

Appearance = dict[str, Any]
# In typical training distances: above most photographs of an unseen camera, below the other objects tried.
_UNFAMILIAR = 2.5
_FOLDS, _SHRINKAGE, _SIDE, _MARGIN = 5, 0.02, 64, 1.15


@torch.no_grad()
def texture(network: nn.Module, photo: Tensor, box: Box) -> np.ndarray:
    """Mean early features of the object in a preprocessed (1, C, H, W) photo."""
    patch = resize(Window.around(box_centre(box), box_width(box) * _MARGIN).cut(photo, pad=None), (_SIDE, _SIDE))
    features: list[Tensor] = network.encode(patch.to(next(network.parameters()).device))  # type: ignore[operator]
    return features[1].mean(dim=(0, 2, 3)).cpu().double().numpy()


def learn_appearance(textures: Sequence[np.ndarray]) -> Appearance | None:
    """None if there are too few images to tell what is typical."""
    if len(textures) < _FOLDS:
        return None
    samples, fold = np.array(textures), np.arange(len(textures)) % _FOLDS
    unseen = np.concatenate([_distances(samples[fold == n], *_fit(samples[fold != n])) for n in range(_FOLDS)])
    mean, whitening = _fit(samples)
    return {"mean": mean.tolist(), "whitening": (whitening / np.median(unseen)).round(5).tolist()}


def is_unfamiliar(network: nn.Module, photo: Tensor, box: Box, appearance: Appearance) -> bool:
    """The distance is about 1 for an image like the training ones."""
    sample = texture(network, photo, box)[None]
    return bool(_distances(sample, np.array(appearance["mean"]), np.array(appearance["whitening"]))[0] > _UNFAMILIAR)


def _fit(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scale = samples.std(axis=0) + 0.1 * samples.std(axis=0).mean() + 1e-9
    covariance = np.cov((samples / scale).T) + _SHRINKAGE * np.eye(len(scale))
    return samples.mean(axis=0), np.linalg.cholesky(np.linalg.inv(covariance)) / scale[:, None]


def _distances(samples: np.ndarray, mean: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    return np.linalg.norm((samples - mean) @ whitening, axis=1)

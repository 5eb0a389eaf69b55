import numpy as np
import pytest
import torch
from torch import nn

from dgseg import ConsistencyLoss, InputError, MonteCarloDropout, UncertaintyMethod, UncertaintyWeightedLoss

torch.manual_seed(0)
BATCH = {"image": torch.randn(2, 1, 6, 6), "mixed": torch.randn(2, 1, 6, 6), "label": torch.rand(2, 1, 6, 6).round()}
X, MIXED, Y = (BATCH[key].double().numpy() for key in ("image", "mixed", "label"))


def affine_network(slope, offset, dropout=1e-12):
    network = nn.Sequential(nn.Conv2d(1, 1, 1), nn.Dropout(dropout))
    network.load_state_dict({"0.weight": torch.full((1, 1, 1, 1), slope), "0.bias": torch.tensor([offset])})
    return network


def f(x):
    return 1 / (1 + np.exp(-(2 * x + 0.5)))


def g(x):
    return 1 / (1 + np.exp(-(x - 1)))


def kl(q, p):
    return (q * np.log(q / p) + (1 - q) * np.log((1 - q) / (1 - p))).mean()


def segmentation(p, weight):
    dice = 1 - (2 * (p * Y).sum() + 1e-5) / ((p**2).sum() + Y.sum() + 1e-5)
    return dice - (weight * (Y * np.log(p) + (1 - Y) * np.log(1 - p))).mean()


def terms(batch=BATCH, **options):
    options = {"consistency": ConsistencyLoss(3), "monte_carlo": MonteCarloDropout(2, 0), **options}
    method = UncertaintyMethod(
        affine_network(2.0, 0.5), affine_network(1.0, -1.0), UncertaintyWeightedLoss(), **options
    )
    return {name: term.item() for name, term in method(batch, 0.5).items()}


def weight(q):
    return 1 - q * np.log(q) - (1 - q) * np.log(1 - q)


def test_the_whole_loss():
    expected = {
        "segmentation": (segmentation(f(X), weight(g(MIXED))) + segmentation(f(MIXED), weight(g(MIXED)))) / 2,
        "consistency": 3 * (kl(g(MIXED), f(X)) + kl(g(X), f(MIXED))) / 2,
    }
    assert terms() == pytest.approx(expected, rel=1e-4)


def test_one_view():
    expected = {"segmentation": segmentation(f(MIXED), weight(g(X))), "consistency": 3 * kl(g(X), f(MIXED))}
    assert terms(both_views=False) == pytest.approx(expected, rel=1e-4)


def test_with_everything_off_it_is_plain_training():
    plain = terms({"image": BATCH["image"], "label": BATCH["label"]}, consistency=None, monte_carlo=None)
    assert plain == pytest.approx({"segmentation": segmentation(f(X), 1)}, rel=1e-4)


def test_a_network_without_dropout_is_refused():
    networks = [affine_network(1.0, 0.0, dropout=0) for _ in range(2)]
    with pytest.raises(InputError, match="no dropout"):
        UncertaintyMethod(*networks, UncertaintyWeightedLoss(), monte_carlo=MonteCarloDropout())

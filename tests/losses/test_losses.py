import numpy as np
import pytest
import torch

from dgseg import ConsistencyLoss, UncertaintyWeightedLoss

random = np.random.default_rng(0)
LOGITS = random.normal(0, 2, (3, 2, 5, 7))
P = 1 / (1 + np.exp(-LOGITS))
Y = (random.random(LOGITS.shape) > 0.6).astype(float)
Q = random.uniform(0.01, 0.99, LOGITS.shape)
BCE = -(Y * np.log(P) + (1 - Y) * np.log(1 - P))
DICE = np.mean(
    [1 - (2 * (P * Y)[:, k].sum() + 1e-5) / ((P**2)[:, k].sum() + (Y**2)[:, k].sum() + 1e-5) for k in range(2)]
)


def value(loss, *arrays, **options):
    return loss(*map(torch.tensor, arrays), **options).item()


def test_without_uncertainty_it_is_dice_plus_bce():
    assert value(UncertaintyWeightedLoss(), LOGITS, Y) == pytest.approx(DICE + BCE.mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, DICE + ((1 + Q) * BCE).mean()),
        ({"base_weight": 0}, DICE + (Q * BCE).mean()),
        ({"uncertainty_scale": 3}, DICE + ((1 + 3 * Q) * BCE).mean()),
        ({"dice_weight": 0}, ((1 + Q) * BCE).mean()),
        ({"bce_weight": 0}, DICE),
    ],
)
def test_weighted_loss(options, expected):
    assert value(UncertaintyWeightedLoss(**options), LOGITS, Y, Q.astype("f")) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("progress", "ramp"), [(0, np.exp(-5)), (0.05, np.exp(-1.25)), (0.1, 1), (0.9, 1)])
def test_consistency_is_a_ramped_bernoulli_kl(progress, ramp):
    kl = (Q * np.log(Q / P) + (1 - Q) * np.log((1 - Q) / (1 - P))).mean()
    assert value(ConsistencyLoss(200), LOGITS, Q, progress=progress) == pytest.approx(200 * ramp * kl, rel=1e-4)


def test_consistency_is_finite_when_saturated_and_spares_the_teacher():
    logits, teacher = torch.tensor([90.0, -90.0], requires_grad=True), torch.tensor([0.0, 1.0], requires_grad=True)
    ConsistencyLoss(1)(logits, teacher).backward()
    assert logits.grad.tolist() == [0.5, -0.5]
    assert teacher.grad is None

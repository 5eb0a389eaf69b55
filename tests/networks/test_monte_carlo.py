import copy

import numpy as np
import pytest
import torch
from monai.networks.nets import BasicUNet

from dgseg import MonteCarloDropout, ResNetUNet, binary_entropy
from dgseg.networks.monte_carlo import frozen_norms, mean_pairwise_dice, sample_dropout


def test_entropy():
    p = np.array([0.1, 0.5, 0.97])
    np.testing.assert_allclose(binary_entropy(torch.tensor(p)), -p * np.log(p) - (1 - p) * np.log(1 - p), rtol=1e-5)
    assert binary_entropy(torch.tensor([0.0, 1.0])).tolist() == [0, 0]


def test_it_is_the_mean_of_noisy_passes_with_dropout():
    network, seen = BasicUNet(2, 3, 1, features=(4,) * 6, dropout=0.3), []
    network.register_forward_hook(lambda _, inputs, output: seen.append((inputs[0].numpy(), output.numpy())))
    images = torch.rand(2, 3, 32, 32)
    mean = MonteCarloDropout(passes=8, noise_std=0.1)(network, images)
    inputs, logits = map(np.array, zip(*seen, strict=True))
    assert len(seen) == 8
    assert (inputs - images.numpy()).std() == pytest.approx(0.1, rel=0.05)
    assert not np.allclose(inputs[0], inputs[1])
    np.testing.assert_allclose(mean, (1 / (1 + np.exp(-logits))).mean(axis=0), atol=1e-6)


def test_sharing_the_encoder_equals_whole_passes_and_leaves_the_network_alone():
    network, images = ResNetUNet(encoder_width=4, dropout=0.5), torch.rand(2, 3, 32, 32)
    before = copy.deepcopy(network.state_dict())
    torch.manual_seed(0)
    shared = sample_dropout(network, images, 3)
    torch.manual_seed(0)
    with frozen_norms(network, dropout=True):
        whole = torch.stack([network(images).sigmoid() for _ in range(3)])
    torch.testing.assert_close(shared, whole)
    assert not torch.equal(shared[0], shared[1])
    assert all(module.training for module in network.modules())
    torch.testing.assert_close(network.state_dict(), before)


def test_pairwise_dice():
    masks = torch.tensor([[[1, 1, 0, 0]], [[1, 1, 1, 1]], [[0, 0, 0, 0]]]).bool()
    assert mean_pairwise_dice(masks) == pytest.approx((2 * 2 / 6 + 0 + 0) / 3)
    assert mean_pairwise_dice(masks[[2, 2]]) == 0

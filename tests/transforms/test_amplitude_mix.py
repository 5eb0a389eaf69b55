import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import Compose

from dgseg import RandAmplitudeMixd


def reference(image, partner, share, window):
    height, width = image.shape[1:]
    ours, theirs = (np.fft.fftshift(np.fft.fft2(x), axes=(1, 2)) for x in (image, partner))
    low = np.zeros((height, width))
    a, b = int(window * height), int(window * width)
    low[height // 2 - a : height // 2 + a + 1, width // 2 - b : width // 2 + b + 1] = 1
    amplitude = (1 - share * low) * np.abs(ours) + share * low * np.abs(theirs)
    return np.fft.ifft2(np.fft.ifftshift(amplitude * np.exp(1j * np.angle(ours)), axes=(1, 2))).real


@pytest.mark.parametrize("size", [(32, 32), (21, 40), (30, 25)])
def test_matches_numpy(size):
    images = torch.rand(4, 3, *size) * 2 - 1
    mix = RandAmplitudeMixd("image", "mixed", alpha=1.0, value_range=(-1, 1)).set_random_state(1)
    result = mix({"image": images})
    assert result["image"] is images
    for n in range(4):
        assert mix.partners[n] != n
        expected = reference(images[n].numpy(), images[mix.partners[n]].numpy(), mix.shares[n], 0.1)
        np.testing.assert_allclose(result["mixed"][n], expected.clip(-1, 1), atol=1e-4)


def test_shares_follow_the_beta_distribution():
    mix = RandAmplitudeMixd("image").set_random_state(0)
    mix.randomize(20000)
    assert mix.shares.var() == pytest.approx(1 / (4 * (2 * 0.1 + 1)), abs=0.005)


def test_probability_zero_changes_nothing():
    images = torch.rand(2, 1, 16, 16)
    torch.testing.assert_close(RandAmplitudeMixd("image", prob=0)({"image": images})["image"], images)


def test_in_a_dataset_pipeline_it_mixes_with_the_previous_image():
    mix = RandAmplitudeMixd("image", alpha=5.0)
    pipeline = Compose([mix]).set_random_state(0)
    first, second = MetaTensor(torch.rand(1, 20, 20) + 3), MetaTensor(torch.rand(1, 20, 20), meta={"name": "b"})
    pipeline({"image": first})
    result = pipeline({"image": second})["image"]
    assert result.meta["name"] == "b"
    np.testing.assert_allclose(result, reference(second.numpy(), first.numpy(), mix.shares[0], 0.1), atol=1e-4)


def test_measured_from_black_a_photograph_takes_on_its_partners_colour():
    colours = torch.tensor([[0.6, -0.2, -0.7], [-0.3, 0.4, -0.1]])
    images = colours[..., None, None] + 0.05 * torch.randn(2, 3, 20, 20)
    mix = RandAmplitudeMixd("image", alpha=1.0, zero=-1).set_random_state(0)
    mixed = mix({"image": images})["image"].mean(dim=(2, 3))
    expected = torch.lerp(colours, colours.flip(0), torch.tensor(mix.shares).float()[:, None])
    torch.testing.assert_close(mixed, expected, atol=0.02, rtol=0)

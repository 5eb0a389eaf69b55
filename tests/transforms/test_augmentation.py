import pytest
import torch

import dgseg


def test_the_label_moves_with_the_image():
    label = torch.zeros(8, 1, 64, 64)
    label[:, :, 22:34, 26:44] = 1
    warp = dgseg.RandBatchWarpd("image", "label", 32, elastic=0.03, stretch=0.1, mirror=True).set_random_state(0)
    result = warp({"image": label * 2 - 1, "label": label})
    assert result["label"].shape == (8, 1, 32, 32)
    torch.testing.assert_close((result["image"] + 1) / 2, result["label"])
    assert len(result["label"].sum(dim=(1, 2, 3)).unique()) == 8


@pytest.mark.parametrize("mirror", [False, True])
def test_only_left_and_right_are_ever_swapped(mirror):
    images = torch.rand(1, 1, 16, 16).expand(20, -1, -1, -1)
    warp = dgseg.RandBatchWarpd("image", "label", 16, 0, (1, 1), shift=0, mirror=mirror).set_random_state(0)
    warped = warp({"image": images, "label": images})["image"]
    same, flipped = ((warped - x).abs().amax(dim=(1, 2, 3)) < 1e-4 for x in (images, images.flip(2)))
    assert (same | flipped).all()
    assert flipped.any() == mirror


@pytest.mark.parametrize("name", ["BiasField", "Gamma", "Contrast", "Sharpness", "Ghosting", "Noise"])
def test_intensity_changes_stay_in_range_and_vanish_at_strength_zero(name):
    transform, images = getattr(dgseg, f"RandBatch{name}d"), torch.rand(6, 3, 32, 32) * 2 - 1
    changed = transform("image", 0.5).set_random_state(1)({"image": images})["image"]
    assert changed.abs().max() <= 1
    assert (changed - images).abs().max() > 0.02
    torch.testing.assert_close(transform("image", 0.0)({"image": images})["image"], images)

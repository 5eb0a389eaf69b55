"""Slices that are doubled or out of order, and images that would be too much work."""

import numpy as np
import pytest
from scipy import ndimage

from dgseg.errors import InputError, NotAScanError
from dgseg.images.plausibility import check_image, doubts_about
from dgseg.images.scan import Scan
from dgseg.images.slice_order import slice_order_doubts
from dgseg.model.task import Task
from support import phantom

IMAGE = phantom()[0]
SLICES = np.arange(IMAGE.shape[2])
ORGAN = Task(name="organ", labels={"organ": 1})
ANY_SPACING = Task(name="organ", labels={"organ": 1}, check_spacing=False)
PHOTOS = Task(name="organ", labels={"organ": 1}, kind="photo")


def volume(voxels, spacing=(1.4, 1.4, 3.0)):
    return Scan(voxels[None], np.diag([*spacing, 1]))


@pytest.mark.parametrize(
    ("order", "words"),
    [
        (SLICES.repeat(2), "more than once"),
        (SLICES.repeat(3), "more than once"),
        (np.sort(np.r_[SLICES, 9]), "more than once"),
        ([9, 9, 10, 10], "more than once"),
        ([9] * 12, "more than once"),
        (np.r_[SLICES, SLICES], "out of order"),
        (np.r_[SLICES[::2], SLICES[1::2]], "interleaved"),
        ([8, 10, 12, 9, 11], "interleaved"),
        (np.random.default_rng(0).permutation(SLICES), "out of order"),
        (sorted(SLICES, key=str), "out of order"),
    ],
)
@pytest.mark.parametrize("stored_axes", [(0, 1, 2), (2, 0, 1)])
def test_spoiled_slices_are_a_doubt(order, words, stored_axes):
    scan = volume(IMAGE[..., order])
    stored = Scan(scan.pixels[0].transpose(stored_axes)[None], scan.affine[:, [*stored_axes, 3]])
    (doubt,) = doubts_about(stored, ORGAN)
    assert words in doubt


def test_two_echoes_stacked_as_one_scan_are_a_doubt():
    both = IMAGE.repeat(2, axis=2).astype(float)
    both[..., ::2] = 30 * np.sqrt(both[..., ::2])
    assert "pairs" in doubts_about(volume(both), ORGAN)[0]


def test_sagittal_slices_with_equal_sides_are_judged_too():
    cube = ndimage.gaussian_filter(np.random.default_rng(0).random((40, 40, 40)), 2)
    sagittal = np.diag([1.2, 1.2, 1.2, 1])[[2, 0, 1, 3]]
    assert doubts_about(Scan(cube[None], sagittal), ORGAN) == []
    assert "interleaved" in doubts_about(Scan(cube[None, ..., np.r_[0:40:2, 1:40:2]], sagittal), ORGAN)[0]


@pytest.mark.parametrize(
    "voxels",
    [
        IMAGE,
        IMAGE[..., ::-1],
        *(IMAGE[..., 8 : 8 + count] for count in range(1, 6)),
        np.pad(IMAGE, [(0, 0), (0, 0), (6, 6)]),
        np.pad(IMAGE, [(0, 0), (0, 0), (3, 3)], "edge"),
        np.where(SLICES < 3, np.nan, IMAGE),
        IMAGE * (1 + SLICES % 2),
    ],
)
def test_sound_slices_are_no_doubt(voxels):
    assert doubts_about(volume(voxels), ORGAN) == []


@pytest.mark.parametrize("factor", [1.3, 2, 2.5, 3])
@pytest.mark.parametrize("spline", [0, 1])
def test_a_scan_resampled_to_thinner_slices_is_no_doubt(factor, spline):
    thinner = ndimage.zoom(IMAGE, (1, 1, factor), order=spline, grid_mode=True, mode="nearest")
    assert doubts_about(volume(thinner, (1.4, 1.4, 3 / factor)), ORGAN) == []


def ramp(*shape):
    return np.broadcast_to(np.add.outer(np.arange(shape[0]), np.arange(shape[1]))[..., None], shape)


@pytest.mark.parametrize(
    ("scan", "task", "words"),
    [
        (volume(ramp(166, 166, 512), (6, 6, 15)), ORGAN, "7,680 mm, over the limit"),
        (volume(ramp(64, 64, 30_000), (1, 1, 0.05)), ANY_SPACING, "30,000 slices, over the limit"),
        (volume(ramp(16, 30_000, 3)), ANY_SPACING, "strip"),
        (volume(ramp(64, 64, 3), (0.01, 3, 3)), ANY_SPACING, "strip"),
        (Scan(ramp(60_000, 20, 1)[None], np.eye(4), is_photo=True), PHOTOS, "strip"),
    ],
)
def test_too_much_work_is_refused(scan, task, words):
    with pytest.raises(InputError, match=words):
        check_image(scan, task)


def test_a_whole_body_ct_passes():
    check_image(volume(ramp(512, 512, 2000), (1.37, 1.37, 1)), ORGAN)


def test_blank_and_mask_are_judged_by_every_voxel():
    voxels = np.zeros((64, 200, 4))
    voxels[0, 0, 0], voxels[1, 1, 1] = np.nan, np.inf
    with pytest.raises(InputError, match="blank"):
        check_image(volume(voxels), ORGAN)
    voxels[-1, -7:, -1] = range(1, 8)
    with pytest.raises(NotAScanError, match="only 8 distinct values"):
        check_image(volume(voxels), ORGAN)
    voxels[5, 5, 2] = 9
    check_image(volume(voxels), ORGAN)


@pytest.mark.parametrize("body", [0, 1])
def test_a_ball_in_even_surroundings_is_in_order(body):
    x, y, z = np.ogrid[-32:32, -32:32, -30:36:3]
    image = (np.sqrt(x**2 + y**2 + z**2) < 18) + body * (np.hypot(x, y) < 29)
    noisy = image + np.random.default_rng(0).normal(0, 0.02, image.shape)
    assert slice_order_doubts(Scan(noisy[None], np.diag([1.0, 1, 3, 1]))) == []

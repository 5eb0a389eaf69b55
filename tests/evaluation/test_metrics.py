import math

import numpy as np
import pytest
from medpy.metric import binary
from scipy import ndimage

from dgseg.evaluation.metrics import dice, surface_scores
from dgseg.evaluation.protocols import PROTOCOLS, Comparison
from dgseg.images.scan import Scan


def blobs(seed, shape):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 3)
    return field > np.percentile(field, 75)


@pytest.mark.parametrize(("shape", "spacing"), [((30, 41, 12), (0.6, 0.8, 3.6)), ((60, 45, 1), (1, 1, 1))])
@pytest.mark.parametrize("seed", range(3))
def test_against_medpy(seed, shape, spacing):
    predicted, truth = blobs(seed, shape), blobs(seed + 10, shape)
    flat = predicted.squeeze(), truth.squeeze(), spacing[: predicted.squeeze().ndim]
    asd, hd95, _ = surface_scores(predicted, truth, spacing, 2)
    assert dice(predicted, truth) == pytest.approx(binary.dc(*flat[:2]))
    assert (asd, hd95) == pytest.approx((binary.assd(*flat), binary.hd95(*flat)), rel=1e-5)


def test_two_plates_one_slice_apart():
    first = np.zeros((9, 9, 4), bool)
    first[2:6, 2:6, 1] = True
    second = np.roll(first, 1, axis=2)
    assert surface_scores(first, second, (0.5, 0.5, 3), tolerance=2) == (3, 3, 0)
    assert surface_scores(first, second, (0.5, 0.5, 3), tolerance=3) == (3, 3, 1)


def test_empty_masks():
    empty, full = np.zeros((4, 4, 4), bool), np.ones((4, 4, 4), bool)
    assert (dice(empty, full), *surface_scores(empty, full, (1, 1, 1), 2)) == (0, math.inf, math.inf, 0)
    assert (dice(empty, empty), *surface_scores(empty, empty, (1, 1, 1), 2)) == (1, 0, 0, 1)


def test_the_literature_forgives_slices_without_the_organ(prostate):
    truth, predicted = np.zeros((2, 20, 20, 10), bool)
    truth[5:15, 5:15, 3:6], predicted[5:15, 6:15, 1:9] = True, True
    case = Comparison(predicted, truth, None, Scan(truth[None], np.diag([0.5, 0.5, 3, 1])), prostate)
    blanked = predicted & truth.any(axis=(0, 1))
    assert PROTOCOLS["strict"].score(case)["dice"] == pytest.approx(binary.dc(predicted, truth))
    expected = {"dice": binary.dc(blanked, truth), "one_way_asd_voxels": binary.asd(blanked, truth)}
    assert PROTOCOLS["literature"].score(case) == pytest.approx({**expected, "empty_prediction": 0})


def test_the_literature_thresholds_photos_at_three_quarters(fundus):
    truth = np.zeros((20, 20, 1), bool)
    truth[5:15, 5:15] = True
    case = Comparison(truth, truth, truth * np.uint8(180), Scan(truth[None], np.eye(4), is_photo=True), fundus)
    assert PROTOCOLS["literature"].score(case) == {"dice": 1 / 101, "one_way_asd_px": 100, "empty_prediction": 1}

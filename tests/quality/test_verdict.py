import numpy as np
import pytest
from PIL import Image

import dgseg
from dgseg.images.scan import Scan
from dgseg.model.folder import find_model
from dgseg.networks.building import build_network
from dgseg.networks.weights import load_weights
from dgseg.quality.measurements import measure
from dgseg.quality.proportion import usual_proportions
from dgseg.quality.verdict import Evidence, judge
from dgseg.segmenting.model import Model
from support import eye, phantom

IMAGE, MASK = phantom()


def verdict(slice_mm=3.0, evidence=None, **header):
    scan = Scan(IMAGE[None], np.diag([-1.4, -1.4, slice_mm, 1]), **header)
    return judge(MASK, scan, find_model("prostate").plan, evidence or Evidence(0.96))


def test_a_sound_result_keeps_its_agreement():
    found = verdict(sex="male", body_region="pelvis")
    assert (found.confidence, found.reasons) == (0.96, [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"sex": "female"}, "for male patients"),
        ({"body_region": "head"}, "scan of the head"),
        ({"doubts": ("the header gives two voxel sizes",)}, "two voxel sizes"),
        ({"slice_mm": 1.0}, "slice spacing of 1 mm"),
        ({"slice_mm": 9.0}, "slice spacing of 9 mm"),
        ({"evidence": Evidence(0.96, has_rival=True)}, "there are two"),
    ],
)
def test_any_sign_of_being_wrong_halves_the_confidence_and_says_why(change, reason):
    found = verdict(**change)
    assert found.confidence == 0.48
    assert reason in "; ".join(found.reasons)


def test_few_cases_widen_the_usual_proportions_but_do_not_make_them():
    assert usual_proportions([1.0] * 3, None) is None
    assert usual_proportions([1.0] * 10, None) == (0.769, 1.3)
    assert usual_proportions([2.0], (0.5, 1.5)) == (0.5, 2.6)


def test_two_eyes_in_one_picture_are_not_ok(photo_run, tmp_path):
    left, right = (np.asarray(eye(seed, (160, 140))[0]) for seed in (1, 2))
    for name, picture in (("one", left), ("two", np.hstack([left, right]))):
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
    one, two = (dgseg.segment(tmp_path / f"{name}.png", photo_run).review_reasons for name in ("one", "two"))
    assert "there are two" in "".join(two)
    assert "there are two" not in "".join(one)


def test_a_photograph_with_a_scale_gets_square_millimetres(fundus):
    mask = eye(0)[1].T[..., None]
    measured = measure(mask, Scan(np.zeros((3, *mask.shape)), np.eye(4), is_photo=True, pixel_mm=(0.1, 0.2)), fundus)
    assert measured["cup_area_mm2"] == pytest.approx((mask == 2).sum() * 0.02)


@pytest.mark.parametrize(("slices", "value"), [(slice(10, 11), 0), (slice(9, 11), np.nan), (slice(11, None), 0)])
def test_a_blank_slice_in_the_organ_is_not_ok(slices, value):
    image, mask = IMAGE.astype("f"), MASK.copy()
    image[..., slices], mask[..., slices] = value, 0
    found = judge(mask, Scan(image[None], np.diag([-1.4, -1.4, 3, 1])), find_model("prostate").plan, Evidence(0.96))
    assert "a slice through the organ holds no data" in found.reasons


def test_passes_that_cannot_differ_vouch_for_nothing(run):
    folder = find_model(run)
    alike = {
        "views": {"zooms": [1], "mirror": False},
        "network": {"arguments": {**folder.plan.network.arguments, "dropout": 0}},
    }
    plan = folder.plan.with_parts(alike)
    network = build_network(plan.network)
    load_weights(network, folder.weights)
    found = Model(plan, network.eval(), folder.provenance)(Scan(IMAGE[None], np.diag([-1.4, -1.4, 3, 1])))
    assert (found.evidence.agreement, found.confidence) == (1, 0.5)
    assert "cannot tell how sure" in found.review_reasons[0]

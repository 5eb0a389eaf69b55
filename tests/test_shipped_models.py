"""The shipped weights: on drawings, and on real images where those are present."""

import nibabel
import numpy as np
import pytest
from lifelike import pelvis, retina
from PIL import Image

import dgseg
from dgseg.model.folder import find_model
from dgseg.networks.building import build_network
from dgseg.segmenting.ensemble import Ensemble
from dgseg.system.randomness import seeded
from support import SAMPLE_DATA, needs_sample_data, overlap, phantom, save, voxels


@pytest.fixture(scope="module")
def prostate_model():
    return dgseg.Predictor("prostate")


def gland_dice(model, folder, seed):
    image, gland, affine = pelvis(seed)
    return overlap(model(save(folder / "pelvis.nii", image, affine)).mask, gland)


def disc_and_cup_dice(model, folder, seed):
    """The lower of the two."""
    photo, disc, cup = retina(seed)
    photo.save(folder / "retina.png")
    found = model.task.to_structures(model(folder / "retina.png").mask)[..., 0]
    return min(overlap(found[0].T, disc), overlap(found[1].T, cup))


DRAWINGS = {"prostate": (gland_dice, 0.72), "fundus": (disc_and_cup_dice, 0.85)}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", DRAWINGS)
def test_the_shipped_weights_find_a_drawn_organ(name, seed, tmp_path):
    dice, least = DRAWINGS[name]
    assert dice(Ensemble.load(name), tmp_path, seed) > least


@pytest.mark.parametrize("weights", ["random", "swapped"])
@pytest.mark.parametrize(("name", "other"), [("prostate", "fundus"), ("fundus", "prostate")])
def test_other_weights_do_not_find_it(name, other, weights, tmp_path):
    """So the drawings test the weights, and not just the search and the clean-up around them."""
    model, (dice, least) = Ensemble.load(name), DRAWINGS[name]
    with seeded(0):
        untrained = build_network(model.plan.network, find_model(name).root)
    donor = (untrained if weights == "random" else Ensemble.load(other).members[0].network).state_dict()
    for key, tensor in model.members[0].network.state_dict().items():
        # The two heads differ in their number of structures.
        tensor.copy_(donor[key] if donor[key].shape == tensor.shape else donor[key][:1])
    assert dice(model, tmp_path, seed=1) < least - 0.2


@needs_sample_data
def test_a_dicom_series_that_was_not_trained_on(prostate_model):
    result = prostate_model(SAMPLE_DATA / "dicom" / "Prostate3T-03-0002")
    assert (
        overlap(result.mask.array[0], voxels(SAMPLE_DATA / "dicom" / "Prostate3T-03-0002_segmentation.nii.gz")) > 0.84
    )
    assert result.review_reasons == []


@needs_sample_data
def test_a_gland_far_from_the_centre_of_a_wide_field_is_found(prostate_model, tmp_path):
    scan, padding = nibabel.load(SAMPLE_DATA / "prostate/HK/Case38.nii.gz"), ((0, 160), (150, 10), (0, 0))
    result = prostate_model(save(tmp_path / "wide.nii", np.pad(scan.get_fdata(), padding), scan.affine))
    truth = voxels(SAMPLE_DATA / "prostate/HK/Case38_segmentation.nii.gz")
    assert overlap(result.mask.array[0], np.pad(truth, padding)) > 0.88


@needs_sample_data
@pytest.mark.parametrize("name", ["V0011", "V0020", "drishtiGS_001"])
def test_the_disc_is_found_in_a_whole_photograph(name):
    result = dgseg.segment(SAMPLE_DATA / "fundus-whole" / "image" / f"{name}.jpg")
    truth = np.asarray(Image.open(SAMPLE_DATA / "fundus-whole" / "mask" / f"{name}.png")).T
    assert overlap(result.mask.array[0], truth < 255) > 0.88
    assert result.review_reasons == []


def test_a_drawn_gland_is_never_confident(prostate_model, tmp_path):
    result = prostate_model(save(tmp_path / "a.nii", phantom()[0]))
    assert result.review_reasons
    assert result.confidence <= 0.5


@pytest.mark.parametrize("colour", [(1, 1, 1), (0.3, 0.6, 1)])
def test_a_bright_coin_is_not_taken_for_a_disc(colour, tmp_path):
    coin = np.linalg.norm(np.indices((200, 200)) - 100, axis=0) < 50
    brightness = 70 + 120 * coin + np.random.default_rng(0).uniform(-40, 40, coin.shape)
    Image.fromarray((brightness[..., None] * colour).astype(np.uint8)).save(tmp_path / "coin.png")
    result = dgseg.segment(tmp_path / "coin.png")
    assert result.review_reasons
    assert result.confidence <= 0.5

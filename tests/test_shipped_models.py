"""The shipped weights, on real images where those are present."""

import nibabel
import numpy as np
import pytest
from PIL import Image

import dgseg
from support import SAMPLE_DATA, needs_sample_data, overlap, phantom, save, voxels


@pytest.fixture(scope="module")
def prostate_model():
    return dgseg.Predictor("prostate")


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

"""`dgseg label` on volumes with several structures."""

import nibabel
import numpy as np
import pytest
import SimpleITK
from label_studies import KIDNEY_VALUES, cases_of_last_run, kidney, label_for_training, save_with_two_grids
from monailabel.client.client import MONAILabelClientException
from slicer_plugin import Plugin

from dgseg.label.replies import UNCERTAIN_SEGMENT
from support import cases, dgseg, dgseg_error, same_weights, save, voxels, weights

SCANS = ("scan0", "scan1", "scan2", "scan3")


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "studies #1"
    save(folder / "scan0.nii.gz", kidney(0)[0])
    noisy = kidney(1)[0]
    save(folder / "scan1.nii.gz", noisy + np.random.default_rng(0).normal(0, 900, noisy.shape))
    save_with_two_grids(folder / "scan2.nii.gz", kidney(2)[0], "aligned")
    save_with_two_grids(folder / "scan3.nii.gz", kidney(3)[0], "scanner")
    (folder / "damaged.nii.gz").write_bytes(b"not an image")
    # As a label may be that was put there by hand.
    save(folder / "misfit.nii.gz", kidney(4)[0])
    save(folder / "labels" / "final" / "misfit.nii.gz", kidney(4)[1] * 9)
    return folder


@pytest.fixture(scope="module")
def client(studies, kidney_run, serving):
    with serving(["dgseg", "label", studies, "--model", kidney_run], studies.parent) as client:
        yield client


@pytest.fixture
def slicer(client, tmp_path):
    return Plugin(client, tmp_path)


@pytest.fixture(scope="module")
def predicted(studies, kidney_run):
    return predict(studies, kidney_run, studies.parent / "out")


def predict(studies, model, out):
    dgseg("predict", *studies.glob("scan*"), "-o", out, "--model", model)
    return out


def confidences(out):
    return {name.split(".")[0]: float(row["confidence"]) for name, row in cases(out).items()}


def test_it_listens_on_loopback_for_its_own_origin_only(client, studies):
    own = str(client.base_url).rstrip("/")
    assert f"Uvicorn running on {own}" in (studies.parent / "server.log").read_text()
    assert client.get("/info/", headers={"Origin": own}).status_code == 200
    for headers in (
        {"Origin": "http://page.invalid"},
        {"Host": "page.invalid"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ):
        assert client.get("/datastore/image?image=scan0", headers=headers).status_code == 403


def test_mask_uncertainty_and_confidence_are_those_of_predict(client, predicted, tmp_path):
    for model, output, suffixes in (("renal", "seg", [".mha"]), ("renal_uncertainty", "uncertainty", [".nrrd"])):
        expected = predicted / f"scan2_{output}.nii.gz"
        for suffix in ("", *suffixes):
            asked = {"params": f'{{"result_extension": "{suffix}"}}'}
            file = tmp_path / f"reply{suffix or '.nii.gz'}"
            file.write_bytes(client.post(f"/infer/{model}?image=scan2&output=image", data=asked).content)
            served = SimpleITK.ReadImage(file)
            assert served.IsSameImageGeometryAs(SimpleITK.ReadImage(expected))
            np.testing.assert_allclose(SimpleITK.GetArrayFromImage(served).T, voxels(expected), atol=1e-6)
    reply = client.post("/infer/renal?image=scan0&output=json").json()
    assert reply["confidence"] == pytest.approx(confidences(predicted)["scan0"], abs=1e-5)
    assert reply["label_names"] == KIDNEY_VALUES


@pytest.mark.parametrize("scan", ["scan0", "scan2", "scan3"])
def test_slicer_shows_each_structure_under_its_name_and_on_the_image(slicer, studies, predicted, scan):
    slicer.open(studies / f"{scan}.nii.gz")
    slicer.run("renal")
    assert slicer.segments["cyst"].any()
    assert np.array_equal(slicer.mask(KIDNEY_VALUES), voxels(predicted / f"{scan}_seg.nii.gz"))


def test_slicer_shows_uncertainty_and_review_reasons(slicer, studies, predicted):
    assert slicer.listed_models() == ["renal", "renal_uncertainty", "renal_review"]
    slicer.open(studies / "scan1.nii.gz")
    reasons = slicer.run("renal_uncertainty")["review"]
    unsure = nibabel.load(predicted / "scan1_uncertainty.nii.gz").get_fdata() > 0.5
    assert unsure.any()
    assert np.array_equal(slicer.segments[UNCERTAIN_SEGMENT], unsure)
    (point,) = slicer.run("renal_review")[0]["controlPoints"]
    assert reasons
    assert all(reason in point["label"] for reason in reasons)
    middle = tuple(length // 2 for length in slicer.volume.GetSize())
    assert slicer.volume.TransformPhysicalPointToIndex(point["position"]) == middle


def test_a_damaged_image_gets_its_cause(client):
    reply = client.post("/infer/renal?image=damaged&output=image")
    assert reply.status_code == 422
    assert "damaged.nii.gz: " in reply.json()["detail"]


def test_next_sample_goes_round_from_the_least_confident(slicer, predicted):
    assert next(iter(slicer.info["strategies"])) == "least_confident"
    offered = [slicer.next_sample() for _ in range(len(SCANS) + 1)]
    assert sorted(sample["id"] for sample in offered[:-1]) == list(SCANS)
    assert offered[-1]["id"] == offered[0]["id"]
    expected = sorted(confidences(predicted).values())
    assert [sample["confidence"] for sample in offered[:-1]] == pytest.approx(expected, abs=1e-5)


def test_a_training_without_a_usable_label_is_refused_with_the_cause(slicer):
    for _ in range(2):
        with pytest.raises(MONAILabelClientException, match=r"misfit\.nii\.gz: it holds the value 9"):
            slicer.train("renal")


def test_a_bad_label_is_refused_and_the_earlier_one_stays(slicer, studies, kidney_run):
    image, truth = studies / "scan2.nii.gz", kidney(2)[1]
    slicer.open(image)
    # Segments may be in any order, and some may be missing.
    slicer.segments = {"cyst": truth == 4, "kidney": truth == 1}
    slicer.submit()
    slicer.segments[UNCERTAIN_SEGMENT] = truth == 4
    with pytest.raises(MONAILabelClientException, match=r"scan2 was not saved: .* Remove that segment"):
        slicer.submit()
    slicer.segments = {"Rectum": truth > 0}
    with pytest.raises(MONAILabelClientException, match=r"scan2 was not saved: it names .*Rectum"):
        slicer.submit()
    assert np.array_equal(label_for_training(image, kidney_run), truth * (truth != 2))


def test_a_served_mask_keeps_its_meaning_without_label_info(slicer, studies, kidney_run, predicted):
    file, _ = slicer.client.infer("renal", "scan0", {"result_extension": ".nrrd"})
    slicer.client.save_label("scan0", file)
    expected = voxels(predicted / "scan0_seg.nii.gz")
    assert np.array_equal(label_for_training(studies / "scan0.nii.gz", kidney_run), expected)


def test_fine_tuning_names_a_bad_label_goes_on_without_it_and_changes_only_its_own_copy(
    slicer, studies, kidney_run, tmp_path
):
    original, served = weights(kidney_run), studies / "dgseg_app" / "model" / "served"
    for number in (0, 2):
        image, truth = studies / f"scan{number}.nii.gz", kidney(number)[1]
        slicer.open(image)
        slicer.segments |= {name: truth == value for name, value in KIDNEY_VALUES.items()}
        slicer.submit(".nii.gz" if number else ".nrrd")
        assert np.array_equal(label_for_training(image, served), truth)
    with pytest.raises(MONAILabelClientException, match=r"misfit\.nii\.gz: it holds the value 9.* press Train again"):
        slicer.train("renal")
    slicer.train("renal")
    assert cases_of_last_run(served) == 2
    assert same_weights(weights(kidney_run), original)
    assert not same_weights(weights(served), original)
    after, sample = confidences(predict(studies, served, tmp_path / "after")), slicer.next_sample()
    assert sample["id"] in ("scan1", "scan3")
    assert sample["confidence"] == pytest.approx(after[sample["id"]], abs=1e-5)
    assert "their own model" in dgseg_error("label", studies, "--model", "prostate")

"""`dgseg label`."""

import json
import time

import numpy as np
import pytest
import SimpleITK

from support import cases, dgseg, dgseg_error, phantom, same_weights, save, voxels, weights


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "studies #1"
    for seed in range(3):
        image = phantom(seed)[0]
        save(folder / f"scan{seed}.nii.gz", image + np.random.default_rng(0).normal(0, 900 * (seed == 1), image.shape))
    (folder / "damaged.nii.gz").write_bytes(b"not an image")
    return folder


@pytest.fixture(scope="module")
def client(studies, run, serving):
    with serving(["dgseg", "label", studies, "--model", run], studies.parent) as client:
        yield client


def predicted(studies, model, out):
    dgseg("predict", *studies.glob("scan*"), "-o", out, "--model", model)
    return {name.split(".")[0]: float(row["confidence"]) for name, row in cases(out).items()}


def expect_the_least_confident(client, confidences):
    offered = client.post("/activelearning/least_confident", json={}).json()
    assert len(set(confidences.values())) > 1
    assert offered["confidence"] == pytest.approx(min(confidences.values()), abs=1e-5)
    assert offered["confidence"] == pytest.approx(confidences[offered["id"]], abs=1e-5)
    return offered["id"]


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


def test_mask_uncertainty_and_confidence_are_those_of_predict(client, studies, run, tmp_path):
    confidence = predicted(studies, run, tmp_path / "out")
    for model, output in (("prostate", "seg"), ("prostate_uncertainty", "uncertainty")):
        expected = tmp_path / "out" / f"scan0_{output}.nii.gz"
        assert client.post(f"/infer/{model}?image=scan0&output=image").content == expected.read_bytes()
        as_nrrd = client.post(
            f"/infer/{model}?image=scan0&output=image", data={"params": '{"result_extension": ".nrrd"}'}
        )
        (tmp_path / "a.nrrd").write_bytes(as_nrrd.content)
        served = SimpleITK.ReadImage(tmp_path / "a.nrrd")
        assert served.IsSameImageGeometryAs(SimpleITK.ReadImage(expected))
        np.testing.assert_allclose(SimpleITK.GetArrayFromImage(served).T, voxels(expected), atol=1e-6)
    reply = client.post("/infer/prostate?image=scan0&output=json").json()
    assert reply["confidence"] == pytest.approx(confidence["scan0"], abs=1e-5)


def test_a_damaged_image_gets_its_cause(client):
    reply = client.post("/infer/prostate?image=damaged&output=image")
    assert reply.status_code == 422
    assert "damaged.nii.gz: it cannot be read" in reply.text


def test_the_loop_offers_the_least_confident_and_fine_tunes_only_its_own_copy(client, studies, run, tmp_path):
    original, before = weights(run), predicted(studies, run, tmp_path / "before")
    assert next(iter(client.get("/info/").json()["strategies"])) == "least_confident"
    # Which scan that is depends on the CPU and the thread count that trained the model.
    first = expect_the_least_confident(client, before)

    label = save(tmp_path / "label.nii.gz", phantom(int(first.removeprefix("scan")))[1])
    client.put(f"/datastore/label?image={first}", files={"label": (label.name, label.read_bytes())}).raise_for_status()
    client.post("/train/prostate", json={"max_epochs": 1, "run_id": ""}).raise_for_status()
    deadline = time.monotonic() + 300
    while (task := client.get("/train/").json())["status"] in ("SUBMITTED", "RUNNING") and time.monotonic() < deadline:
        time.sleep(1)
    assert task["status"] == "DONE", json.dumps(task, indent=1)

    served = studies / "dgseg_app" / "model" / "served"
    assert same_weights(weights(run), original)
    assert not same_weights(weights(served), original)
    after = predicted(studies, served, tmp_path / "after")
    del after[first]
    expect_the_least_confident(client, after)
    assert "their own model" in dgseg_error("label", studies, "--model", "prostate")

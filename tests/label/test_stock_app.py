"""The repository's folder and an exported bundle, in MONAI Label's own `monaibundle` app."""

import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
import torch
from label_studies import (
    FUNDUS_VALUES,
    KIDNEY_VALUES,
    as_stored,
    cases_of_last_run,
    kidney,
    label_for_training,
    save_turned_eye,
    save_with_two_grids,
)
from PIL import Image
from slicer_plugin import Plugin

from support import REPO, SAMPLE_DATA, dgseg, eye, phantom, place, same_weights, save, voxels, weights

# The shipped weights may find nothing in a drawing, so one scan is real where the sample data is at hand.
REAL_SCAN = SAMPLE_DATA / "prostate" / "HK" / "Case40.nii.gz"
# The documented recipe.
RECIPE = {
    "MONAI_LABEL_RELOAD_APP_LIB": "false",
    "MONAI_LABEL_AUTO_UPDATE_SCORING": "false",
}


def stock_app(root):
    return shutil.copytree(Path(sys.prefix) / "monailabel" / "sample-apps" / "monaibundle", root / "app")


def command(root, name, *further):
    options = {
        "models": ",".join([name, *further]),
        "zoo_source": "local",
        "sam2": "false",
        "epistemic_model": name,
        "epistemic_simulation_size": 2,
    }
    conf = [word for pair in options.items() for word in ("--conf", *pair)]
    return [
        "monailabel",
        "start_server",
        "--app",
        root / "app",
        "--studies",
        root / "studies",
        "--host",
        "127.0.0.1",
        "--uvicorn_app",
        "dgseg.label.server:app",
        *conf,
    ]


def infer(client, model, image, **params):
    reply = client.post(
        f"/infer/{model}", params={"image": image, "output": "image"}, data={"params": json.dumps(params)}
    )
    assert reply.status_code == 200, reply.text
    return reply.content


def train(client, model, **request):
    reply = client.post(f"/train/{model}?run_sync=true", json={"max_epochs": 1, **request})
    assert reply.status_code == 200, reply.text


def submit(client, image, name, content):
    assert client.put("/datastore/label", params={"image": image}, files={"label": (name, content)}).status_code == 200


@pytest.fixture(scope="module")
def root(tmp_path_factory, kidney_run):
    root = tmp_path_factory.mktemp("stock")
    shutil.copytree(
        REPO, stock_app(root) / "model" / "dgseg", ignore=shutil.ignore_patterns(".*", "runs", "out", "build")
    )
    dgseg("export", kidney_run, "-o", root / "app" / "model" / "renal")
    for number in range(3):
        save(root / "studies" / f"scan{number}.nii.gz", phantom(number)[0])
    if REAL_SCAN.exists():
        shutil.copyfile(REAL_SCAN, root / "studies" / "scan0.nii.gz")
    SimpleITK.WriteImage(SimpleITK.ReadImage(root / "studies" / "scan0.nii.gz"), root / "studies" / "slicer.nrrd")
    return root


@pytest.fixture(scope="module")
def client(root, serving):
    with serving(command(root, "dgseg", "renal"), root, **RECIPE) as client:
        yield client


def assert_serves_what_predict_gives(client, root, out):
    dgseg("predict", root / "studies" / "scan0.nii.gz", "-o", out, "--model", root / "app/model/dgseg")
    expected = SimpleITK.ReadImage(out / "scan0_seg.nii.gz")
    assert SimpleITK.GetArrayViewFromImage(expected).any() or not REAL_SCAN.exists()
    as_slicer_asks = {"result_extension": ".nrrd", "result_dtype": "uint8"}
    for image, name, params in (
        ("scan0", "a.nii.gz", {}),
        ("scan0", "b.nrrd", as_slicer_asks),
        ("slicer", "c.nrrd", {}),
    ):
        (out / name).write_bytes(infer(client, "dgseg", image, **params))
        served = SimpleITK.ReadImage(out / name)
        assert served.IsSameImageGeometryAs(expected)
        assert np.array_equal(SimpleITK.GetArrayViewFromImage(served), SimpleITK.GetArrayViewFromImage(expected))


def test_info(client):
    model = client.get("/info/").json()["models"]["dgseg"]
    assert (model["labels"], model["dimension"]) == ({"prostate": 1}, 3)
    assert client.get("/info/", headers={"Origin": "http://page.invalid"}).status_code == 403


def test_infer(client, root, tmp_path):
    assert_serves_what_predict_gives(client, root, tmp_path)


def test_epistemic_scoring(client):
    assert client.post("/scoring/dgseg?run_sync=true", json={}).status_code == 200
    images = client.get("/datastore/?output=all").json()["objects"]
    scores = [image["image"]["info"]["epistemic_entropy"] for image in images.values()]
    assert min(scores) > 0
    assert len(set(scores)) == 4  # the NRRD is a copy of a scan, so only live dropout tells them apart


def test_each_training_is_a_new_run_from_the_served_weights(client, root, tmp_path):
    bundle, before = root / "app/model/dgseg", weights(REPO)
    submit(client, "scan0", "bad.nii.gz", b"not a label")
    refusal = client.post("/train/dgseg?run_sync=true", json={"max_epochs": 1})
    assert refusal.status_code == 422
    assert "scan0.nii.gz: " in refusal.text
    for number, request in enumerate(({"run_id": ""}, {}), start=1):
        label = save(tmp_path / "label.nii.gz", phantom(number)[1])
        submit(client, f"scan{number}", label.name, label.read_bytes())
        train(client, "dgseg", **request)
        runs = sorted((bundle / "runs").iterdir())
        assert len(runs) == number
        assert cases_of_last_run(bundle) == number
        after = weights(bundle)
        assert (
            0 < (after["up1.skip.weight"] - before["up1.skip.weight"]).norm() < 0.2 * before["up1.skip.weight"].norm()
        )
        assert same_weights(torch.load(bundle / "models" / "previous" / runs[-1].name / "model.pt"), before)
        before = after
    assert [path.name for path in (bundle / "models").glob("*.pt")] == ["model.pt"]
    assert_serves_what_predict_gives(client, root, tmp_path / "out")


def test_an_exported_bundle_with_several_structures_in_slicer(client, root, kidney_run, tmp_path):
    image, slicer = tmp_path / "two_grids.nii.gz", Plugin(client, tmp_path)
    save_with_two_grids(image, kidney(0)[0], "aligned")
    dgseg("predict", image, "-o", tmp_path / "out", "--model", kidney_run)
    slicer.client.upload_image(str(image), "two_grids")
    slicer.open(image)
    slicer.run("renal")
    expected = voxels(tmp_path / "out" / "two_grids_seg.nii.gz")
    assert slicer.segments["cyst"].any()
    assert np.array_equal(slicer.mask(KIDNEY_VALUES), expected)
    slicer.submit()
    assert np.array_equal(label_for_training(root / "studies" / image.name, kidney_run), expected)


def test_an_exported_fundus_bundle(photo_run, serving, tmp_path):
    dgseg("export", photo_run, "-o", stock_app(tmp_path) / "model" / "eye")
    save_turned_eye(tmp_path / "studies" / "c.jpg", 2, 6)
    for seed, name in enumerate(("a.png", "b.jpg")):
        eye(seed)[0].save(place(tmp_path / "studies" / name))
    dgseg("predict", tmp_path / "studies", "-o", tmp_path / "out", "--model", photo_run)
    with serving(command(tmp_path, "eye"), tmp_path, **RECIPE) as client:
        model = client.get("/info/").json()["models"]["eye"]
        assert (model["labels"], model["dimension"]) == ({"rim": 1, "cup": 2}, 2)
        for name in "ab":
            served = Image.open(io.BytesIO(infer(client, "eye", name)))
            assert served.format == "PNG"
            assert np.array_equal(served, Image.open(tmp_path / "out" / f"{name}_seg.png"))
        assert client.post("/scoring/eye?run_sync=true", json={}).status_code == 200

        # Our own mask has 0 for the background, where DoFE's has it for the cup.
        predicted = infer(client, "eye", "a")
        submit(client, "a", "a.png", predicted)
        slicer = Plugin(client, tmp_path)
        slicer.open(tmp_path / "studies" / "c.jpg")
        slicer.run("eye")
        assert np.array_equal(slicer.mask(FUNDUS_VALUES), as_stored(Image.open(tmp_path / "out" / "c_seg.png"), 6))
        slicer.submit()
        slicer.train("eye")
        assert cases_of_last_run(tmp_path / "app/model/eye") == 2
        before, after = (np.asarray(Image.open(io.BytesIO(mask))) for mask in (predicted, infer(client, "eye", "a")))
        assert (before == after).mean() > 0.95
        assert set(after.flat) == {0, 1, 2}
        assert not same_weights(weights(tmp_path / "app/model/eye"), weights(photo_run))

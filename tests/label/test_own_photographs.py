"""`dgseg label` on photographs."""

import numpy as np
import pytest
from label_studies import FUNDUS_VALUES, as_stored, cases_of_last_run, label_for_training, save_turned_eye
from monailabel.client.client import MONAILabelClientException
from PIL import Image
from slicer_plugin import Plugin

from support import dgseg, eye, place, same_weights, weights

ORIENTATIONS = {"plain.png": 1, "mirrored.png": 2, "sideways.jpg": 6, "square.JPG": 7}


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs") / "studies"
    eye(0)[0].save(place(folder / "plain.png"))
    save_turned_eye(folder / "mirrored.png", 1, 2)
    save_turned_eye(folder / "sideways.jpg", 2, 6)
    save_turned_eye(folder / "square.JPG", 3, 7, size=(110, 110))
    save_turned_eye(folder / "turned.tif", 4, 2)
    return folder


@pytest.fixture(scope="module")
def client(studies, photo_run, serving):
    dgseg("predict", studies, "-o", studies.parent / "out", "--model", photo_run)
    with serving(["dgseg", "label", studies, "--model", photo_run], studies.parent) as client:
        yield client


def test_masks_lie_on_the_pictures_as_slicer_loads_them_and_train_as_drawn(client, studies, photo_run, tmp_path):
    slicer = Plugin(client, tmp_path)
    for number, (name, orientation) in enumerate(ORIENTATIONS.items()):
        expected = Image.open(studies.parent / "out" / f"{name.split('.')[0]}_seg.png")
        slicer.open(studies / name)
        slicer.run("fundus")
        assert slicer.segments["cup"].any()
        assert np.array_equal(slicer.mask(FUNDUS_VALUES), as_stored(expected, orientation))
        slicer.submit(".nrrd" if number % 2 else ".nii.gz")
        assert np.array_equal(label_for_training(studies / name, photo_run), as_stored(expected, 1))
        slicer.run("fundus_uncertainty")
    client.post("/train/fundus?run_sync=true", json={"max_epochs": 1}).raise_for_status()
    served = studies / "dgseg_app" / "model" / "served"
    assert cases_of_last_run(served) == len(ORIENTATIONS)
    assert not same_weights(weights(served), weights(photo_run))


def test_a_tiff_that_slicer_turns_in_its_own_way_is_refused(client, studies, tmp_path):
    slicer = Plugin(client, tmp_path)
    slicer.open(studies / "turned.tif")
    for button in (lambda: slicer.run("fundus"), slicer.submit):
        with pytest.raises(MONAILabelClientException, match="Save it as PNG"):
            button()

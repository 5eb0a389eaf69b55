"""A studies folder whose served model was written by release 0.1.0."""

import shutil
import tarfile

import numpy as np
from slicer_plugin import Plugin

from support import REPO, place, same_weights, voxels, weights


def test_it_serves_its_old_masks_fine_tunes_and_stops(serving, tmp_path):
    stored, studies = tmp_path / "stored", tmp_path / "studies"
    with tarfile.open(REPO / "tests" / "stored" / "format_1.tar.xz") as archive:
        archive.extractall(stored, filter="data")
    served = studies / "dgseg_app" / "model" / "served"
    shutil.copytree(stored / "export", served, ignore=shutil.ignore_patterns("dgseg"))
    shutil.copyfile(stored / "batch" / "case0.nii.gz", place(studies / "case0.nii.gz"))
    with serving(["dgseg", "label", studies], tmp_path) as client:
        slicer = Plugin(client, tmp_path)
        slicer.next_sample()
        slicer.run("prostate")
        assert np.array_equal(slicer.segments["prostate"], voxels(stored / "output" / "case0_seg.nii.gz"))
        slicer.submit()
        client.post("/train/prostate?run_sync=true", json={"max_epochs": 1}).raise_for_status()
        assert not same_weights(weights(served), weights(stored / "export"))
        slicer.run("prostate")
        assert slicer.segments["prostate"].any()
        client.server.terminate()
        client.server.wait(60)
    assert "Application shutdown complete" in (tmp_path / "server.log").read_text()

import numpy as np
import pytest
import torch
from monai.transforms import LoadImage
from PIL import Image

import dgseg as package
from support import cases, dgseg, eye, phantom, save, voxels


def test_a_path_and_a_meta_tensor_give_what_the_command_gives(run, tmp_path):
    scan = save(tmp_path / "a.nii.gz", phantom()[0])
    dgseg("predict", scan, "-o", tmp_path / "out", "--model", run)
    predictor, state = package.Predictor(run), torch.get_rng_state()
    for image in (str(scan), LoadImage()(scan), LoadImage(ensure_channel_first=True)(scan)):
        result = predictor(image)
        assert np.array_equal(result.mask[0], voxels(tmp_path / "out" / "a_seg.nii.gz"))
        np.testing.assert_allclose(result.uncertainty[0], voxels(tmp_path / "out" / "a_uncertainty.nii.gz"), atol=1e-6)
        np.testing.assert_allclose(result.mask.affine, np.diag([-1.4, -1.4, 3, 1]), atol=1e-6)
        assert result.confidence == pytest.approx(float(cases(tmp_path / "out")["a.nii.gz"]["confidence"]), abs=1e-5)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_photograph(photo_run, tmp_path):
    eye(3)[0].save(tmp_path / "a.png")
    dgseg("predict", tmp_path / "a.png", "-o", tmp_path / "out", "--model", photo_run)
    for image in (tmp_path / "a.png", LoadImage()(tmp_path / "a.png")):
        assert np.array_equal(package.segment(image, photo_run).mask[0].T, Image.open(tmp_path / "out" / "a_seg.png"))


def test_a_plain_array_is_refused():
    with pytest.raises(package.InputError, match="no spacing"):
        package.segment(torch.zeros(1, 40, 40, 9))


def test_a_tensor_from_a_damaged_file_is_refused_too(run, tmp_path):
    scan = save(tmp_path / "a.nii.gz", phantom()[0])
    tensor, content = LoadImage(ensure_channel_first=True)(scan), scan.read_bytes()
    scan.write_bytes(content[:-8] + bytes(4) + content[-4:])  # its checksum
    with pytest.raises(package.InputError, match=r"a\.nii\.gz"):
        package.segment(tensor, run)

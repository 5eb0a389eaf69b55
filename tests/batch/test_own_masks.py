"""The masks that `predict` wrote are known as such until someone edits them."""

import hashlib
import json

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image, PngImagePlugin

from dgseg.images.dicom.segmentation_object import encode_dicom_seg
from dgseg.images.dicom.series import only_series
from dgseg.images.own_masks import is_unedited_own_mask, stamp_dicom_seg, stamp_mask
from dgseg.images.scan import Scan
from dgseg.images.writing import encode_mask
from support import phantom, place, voxels, write_series

IMAGE, MASK = phantom()
MASK = MASK.astype(np.uint8)
VOLUME = Scan(IMAGE[None], np.diag([-1.4, -1.4, 3.0, 1.0]))
PHOTO = Scan(np.zeros((3, *MASK.shape[:2], 1)), np.eye(4), is_photo=True)


def test_a_stamped_volume_opens_as_before_and_is_known_until_it_is_edited(tmp_path):
    path = tmp_path / "renamed.nii.gz"
    path.write_bytes(encode_mask(MASK, VOLUME))
    assert not is_unedited_own_mask(path)
    path.write_bytes(stamp_mask(path.read_bytes()))
    assert is_unedited_own_mask(path)
    assert np.array_equal(voxels(path), MASK)
    assert np.array_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)).T, MASK)
    opened = nibabel.load(path)
    nibabel.save(nibabel.Nifti1Image(1 - MASK, opened.affine, opened.header), path)
    assert not is_unedited_own_mask(path)


def test_an_edited_png_is_not_own_even_if_the_editor_keeps_the_stamp(tmp_path):
    path = tmp_path / "renamed.png"
    path.write_bytes(stamp_mask(encode_mask(MASK[..., 10:11], PHOTO)))
    assert is_unedited_own_mask(path)
    Image.open(path).verify()
    picture = Image.open(path)
    assert np.array_equal(np.asarray(picture), MASK[..., 10].T)
    kept = PngImagePlugin.PngInfo()
    kept.add_text("Software", picture.info["Software"])
    picture.putpixel((0, 0), 1)
    picture.save(path, pnginfo=kept)
    assert not is_unedited_own_mask(path)


def test_a_dicom_seg_stays_own_when_anonymised_but_not_when_edited(prostate, tmp_path):
    series, path = only_series(write_series(tmp_path / "t2", IMAGE)), tmp_path / "exported"
    path.write_bytes(stamp_dicom_seg(encode_dicom_seg(MASK, series, prostate)))
    assert not is_unedited_own_mask(series.files[0])
    stored = pydicom.dcmread(path)
    stored.PatientName = "Anonymous"
    stored.save_as(path)
    assert is_unedited_own_mask(path)
    stored.PixelData = b"\xff" + stored.PixelData[1:]
    stored.save_as(path)
    assert not is_unedited_own_mask(path)


def test_an_unstamped_mask_is_known_by_a_version_1_record_above_it(tmp_path):
    content = encode_mask(MASK, VOLUME)
    outputs = {"a/t2_seg.nii.gz": [hashlib.sha256(content).hexdigest()[:20]]}
    place(tmp_path / ".dgseg" / "0.json").write_text(json.dumps({"format_version": 1, "outputs": outputs}))
    (tmp_path / ".dgseg" / "odd.json").write_text('{"format_version": 1, "outputs": 3}')
    for name in ("a/t2_seg.nii.gz", "labels/moved.nii.gz"):
        place(tmp_path / name).write_bytes(content)
        assert is_unedited_own_mask(tmp_path / name)
    (tmp_path / "a/t2_seg.nii.gz").write_bytes(encode_mask(1 - MASK, VOLUME))
    assert not is_unedited_own_mask(tmp_path / "a/t2_seg.nii.gz")


@pytest.mark.parametrize("content", [b"", b"\x1f\x8bdgseg mask ", bytes(128) + b"DICM\xff\xff\xff"])
def test_a_damaged_file_or_a_folder_is_not_own(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    assert not any(map(is_unedited_own_mask, [tmp_path / "file", tmp_path / "missing", tmp_path]))

"""DICOM as training data: series, photographs and segmentation objects."""

import numpy as np
import pydicom
import pytest
from labelling import AFFINE, checked, moved, write_dicom_seg
from PIL import Image

from dgseg import InputError, Task
from dgseg.data.cases import read_mask
from dgseg.data.split import find_cases
from dgseg.images.dicom.segmentation_object import encode_dicom_seg
from dgseg.images.dicom.series import only_series
from dgseg.images.reading import read_scan
from support import eye, phantom, place, save, write_series

IMAGE, GLAND = phantom()
RECTUM = np.zeros_like(GLAND)
RECTUM[2:9, 2:9, 1:] = 1


def true_mask(data, task):
    (case,) = find_cases(data, task)
    return case.read_mask(read_scan(case.source), task)


@pytest.fixture
def series(tmp_path):
    return write_series(tmp_path / "p0", IMAGE)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_each_kind_of_segmentation_is_read_by_name(tmp_path, series, prostate, kind):
    regions = {"Rectum": RECTUM, "PROSTATE": GLAND}
    if kind == "FRACTIONAL":
        regions = {name: 0.2 + 0.5 * region for name, region in regions.items()}
    write_dicom_seg(tmp_path / "p0_seg.dcm", series, regions, kind)
    assert np.array_equal(true_mask(tmp_path, prostate), GLAND)


@pytest.mark.parametrize("placed_by", ["position", "reference"])
def test_frames_in_any_order_and_with_gaps(tmp_path, series, prostate, placed_by):
    gland = GLAND.copy()
    gland[..., gland.shape[2] // 2] = 0
    file = write_dicom_seg(tmp_path / "p0_seg.dcm", series, {"Segment 1": gland})
    stored = pydicom.dcmread(file)
    order = np.random.default_rng(0).permutation(stored.NumberOfFrames)
    stored.PixelData = pydicom.pixels.pack_bits(stored.pixel_array[order])
    stored.PerFrameFunctionalGroupsSequence = [stored.PerFrameFunctionalGroupsSequence[int(n)] for n in order]
    for groups in stored.PerFrameFunctionalGroupsSequence:
        delattr(groups, "DerivationImageSequence" if placed_by == "position" else "PlanePositionSequence")
    stored.save_as(file)
    assert np.array_equal(true_mask(tmp_path, prostate), gland)


def test_a_segmentation_lies_on_a_converted_copy_of_its_series_and_on_no_other_grid(tmp_path, series, prostate):
    file = write_dicom_seg(tmp_path / "a.dcm", series, {"prostate": GLAND})
    flipped = moved(AFFINE, (0, 0, GLAND.shape[2] - 1)) @ np.diag([1, 1, -1, 1])
    converted = read_scan(save(tmp_path / "a.nii", IMAGE[..., ::-1], flipped))
    assert np.array_equal(read_mask(file, converted, prostate), GLAND[..., ::-1])
    for affine in (moved(AFFINE, (0, 0, 0.5)), AFFINE @ np.diag([1.1, 1, 1, 1])):
        with pytest.raises(InputError, match="another grid"):
            read_mask(file, read_scan(save(tmp_path / "b.nii", IMAGE, affine)), prostate)


@pytest.mark.parametrize("where", ["p0/SEG0", "300-Segmentation/1-1.dcm", "segmentations/other.dcm"])
def test_a_segmentation_finds_the_series_that_it_refers_to(tmp_path, series, prostate, where):
    write_dicom_seg(tmp_path / where, series, {"prostate": GLAND})
    write_series(tmp_path / "t1", IMAGE // 2, number=2, EchoTime=9, RepetitionTime=500)
    assert [case.name for case in find_cases(tmp_path, prostate)] == ["p0"]
    assert np.array_equal(true_mask(tmp_path, prostate), GLAND)


def test_a_label_named_after_a_folder_of_several_series_is_that_of_the_t2(tmp_path, series, prostate):
    write_series(series, IMAGE // 2, prefix="t1", number=2, EchoTime=9, RepetitionTime=500)
    save(tmp_path / "p0_seg.nii", GLAND)
    (case,) = find_cases(tmp_path, prostate)
    assert (case.name, read_scan(case.source).pixels.max()) == ("p0", IMAGE.astype(np.uint16).max())
    checked(tmp_path, prostate)


def test_our_own_segmentation_reads_back(tmp_path, series):
    task = Task(name="kidney", labels={"kidney": 1, "tumour": [2, 3], "cyst": 4})
    mask = GLAND + 4 * RECTUM
    (tmp_path / "p0_seg.dcm").write_bytes(encode_dicom_seg(mask, only_series(series), task))
    assert np.array_equal(true_mask(tmp_path, task), mask)


def test_dicom_photographs_pair_with_pictures(tmp_path, fundus):
    for number in range(2):
        photo, mask = eye(number)
        stored = pydicom.Dataset()
        stored.SOPClassUID, stored.Modality = pydicom.uid.OphthalmicPhotography8BitImageStorage, "OP"
        stored.SeriesInstanceUID = "1.2.3"
        stored.set_pixel_data(np.asarray(photo), "RGB", 8)
        stored.save_as(place(tmp_path / f"A/images/eye{number}.dcm"), enforce_file_format=True)
        Image.fromarray(mask).save(place(tmp_path / f"A/masks/eye{number}.png"))
    assert "A: 2 cases" in checked(tmp_path, fundus)

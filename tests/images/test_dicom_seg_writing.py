"""The DICOM SEG of a mask, read back with highdicom."""

import io
import logging

import numpy as np
import pytest
from dicom_files import VOXELS, enhanced, photograph, put_unchecked, slices, write_all

from dgseg.images.dicom.segmentation_object import encode_dicom_seg
from dgseg.images.dicom.series import only_series
from dgseg.model.task import Task

highdicom = pytest.importorskip("highdicom")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TASK = Task(name="zones", labels={"pz": 1, "tz": 2})
MASK = (VOXELS % 3).astype(np.uint8) * (np.arange(12) > 1)
FAULTS = {
    "none": {},
    "empty thickness": {"SliceThickness": ""},
    "no thickness": {"SliceThickness": None},
    "sex U": {"PatientSex": "U"},
    "no frame of reference": {"FrameOfReferenceUID": None},
    "empty frame of reference": {"FrameOfReferenceUID": ""},
    "no study": {"StudyInstanceUID": None, "PatientID": None},
    "rounded orientation": {"directions": (1, 0, 0, 0, 0.978, -0.208)},
}


def segmentation_of(folder, mask=MASK):
    return highdicom.seg.segread(io.BytesIO(encode_dicom_seg(mask, only_series(folder), TASK)))


def mask_on(segmentation, items):
    uids = [item.SOPInstanceUID for item in items]
    return segmentation.get_pixels_by_source_instance(uids, combine_segments=True).T


@pytest.mark.parametrize("fault", FAULTS)
def test_the_mask_lies_on_its_slices(tmp_path, fault):
    items = slices(**FAULTS[fault])
    stored = segmentation_of(write_all(tmp_path, items[::-1]))
    np.testing.assert_array_equal(mask_on(stored, items), MASK)
    assert stored.PatientSex == ""
    assert stored.FrameOfReferenceUID == (items[0].get("FrameOfReferenceUID") or stored.FrameOfReferenceUID) != ""


def test_slices_with_jitter_a_tilt_and_a_series_uid_each(tmp_path):
    items = slices()
    for index, item in enumerate(items):
        item.ImageOrientationPatient[1] = index * 1e-6
        item.ImagePositionPatient[1] += index * 0.5
        item.SeriesInstanceUID = f"1.2.{index}"
    stored = segmentation_of(write_all(tmp_path, items))
    np.testing.assert_array_equal(mask_on(stored, items), MASK)
    positions = {tuple(one.PlanePositionSequence[0].ImagePositionPatient) for one in stored[0x5200_9230]}
    assert positions == {tuple(item.ImagePositionPatient) for item in items[2:]}
    assert len(stored.ReferencedSeriesSequence) == 12


@pytest.mark.parametrize("share", [True, False])
def test_each_frame_refers_to_its_frame_of_an_enhanced_file(tmp_path, share):
    order = np.random.default_rng(0).permutation(12)
    whole = enhanced([slices()[index] for index in order], share)
    stored = segmentation_of(write_all(tmp_path, [whole]))
    frames = stored.get_pixels_by_source_frame(
        whole.SOPInstanceUID, range(1, 13), combine_segments=True, assert_missing_frames_are_empty=True
    )
    np.testing.assert_array_equal(frames.T, MASK[..., order])
    assert stored.SourceImageSequence[0].ReferencedSOPClassUID == whole.SOPClassUID


def test_a_photograph_and_an_empty_mask(tmp_path):
    item = photograph()
    stored = segmentation_of(write_all(tmp_path / "eye", [item]), MASK[..., 5:6])
    np.testing.assert_array_equal(mask_on(stored, [item]), MASK[..., 5:6])
    assert not segmentation_of(write_all(tmp_path / "t2", slices()), MASK * 0).pixel_array.any()


def test_the_patient_is_copied_and_never_logged(tmp_path, caplog):
    items = slices(SpecificCharacterSet="ISO_IR 100", PatientName="Privé", PatientSex="M", StudyDate="20200229")
    for item in items:
        put_unchecked(item, "PatientBirthDate", b"00000000")
        put_unchecked(item, "StudyTime", b"private")
    write_all(tmp_path, items)
    with caplog.at_level(logging.INFO):
        stored = segmentation_of(tmp_path)
    assert (stored.PatientName, stored.PatientID, stored.PatientSex) == ("Privé", "PRIVATE123", "M")
    assert (stored.StudyInstanceUID, stored.StudyDate, stored.PatientBirthDate or "") == ("1.2.3", "20200229", "")
    assert "priv" not in caplog.text.lower()

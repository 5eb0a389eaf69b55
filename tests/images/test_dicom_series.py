"""Which files make a case, what is set aside, and what is skipped."""

import numpy as np
import pytest
from dicom_files import (
    CORONAL,
    PICTURE,
    SAGITTAL,
    VOXELS,
    compressed,
    dataset,
    enhanced,
    image,
    not_an_image,
    put_unchecked,
    slices,
    write,
    write_all,
)
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from dgseg.errors import InputError
from dgseg.images.dicom.pixels import read_dicom
from dgseg.images.dicom.series import find_series, only_series

OTHER = VOXELS // 2
LOCALISER = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
STRAYS = {
    "marked localiser": lambda: slices(OTHER, SAGITTAL, ImageType=LOCALISER)[0],
    "parallel localiser": lambda: slices(OTHER, ImageType=LOCALISER)[0],
    "unmarked reference": lambda: slices(OTHER[:16], CORONAL)[0],
    "parallel reference": lambda: slices(OTHER[:16], ImageType=["DERIVED", "SECONDARY"])[3],
    "screen capture": lambda: image(OTHER[..., 0], SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="MR"),
    "colour capture": lambda: image(PICTURE, Modality="MR"),
    "raw data": lambda: not_an_image(uid.RawDataStorage, "MR"),
    "maker's own": lambda: not_an_image("1.3.12.2.1107.5.9.1", "MR"),
    "spectrum": lambda: not_an_image(uid.MRSpectroscopyStorage, "MR", Rows=1, Columns=1),
    "structure set": lambda: not_an_image(uid.RTStructureSetStorage, "RTSTRUCT"),
    "report": lambda: not_an_image(uid.EnhancedSRStorage, "SR"),
    "segmentation": lambda: enhanced(slices(OTHER), SOPClassUID=uid.SegmentationStorage, Modality="SEG"),
}


def find(root):
    series, unreadable = find_series(sorted(file for file in root.rglob("*") if file.is_file()))
    return {one.path.relative_to(root).as_posix(): one for one in series}, unreadable


def assert_holds(series, voxels=VOXELS):
    np.testing.assert_array_equal(read_dicom(series).pixels[0], voxels)


@pytest.mark.parametrize("stray", STRAYS)
@pytest.mark.parametrize("name", ["0", "z"])
def test_a_stray_is_set_aside_wherever_it_sorts(tmp_path, stray, name):
    file = write(write_all(tmp_path, slices()) / name, STRAYS[stray]())
    series = only_series(tmp_path)
    assert (series.path, list(series.set_aside), series.reason_to_skip(axial_t2=True)) == (tmp_path, [file], "")
    assert_holds(series)


@given(strays=st.sets(st.sampled_from(sorted(STRAYS))), copies=st.sets(st.integers(0, 11)), seed=st.randoms())
def test_every_file_is_accounted_for_once(tmp_path_factory, strays, copies, seed):
    root, items = tmp_path_factory.mktemp("series"), slices()
    items += [items[index] for index in copies] + [STRAYS[stray]() for stray in sorted(strays)]
    seed.shuffle(items)
    (write_all(root, items) / "junk.dcm").write_bytes(b"<html>Not found</html>")
    found, unreadable = find(root)
    assert sorted([*found["."].files, *found["."].set_aside, *unreadable]) == sorted(root.iterdir())
    assert_holds(found["."])


@pytest.mark.parametrize("name", ["DICOMDIR", "DIRFILE", "index.dcm"])
def test_an_index_is_passed_over(tmp_path, name):
    index = dataset(SOPClassUID=uid.MediaStorageDirectoryStorage, DirectoryRecordSequence=[])
    found, unreadable = find(write(write_all(tmp_path, slices()) / name, index).parent)
    assert (list(found), found["."].set_aside, unreadable) == (["."], {}, {})


def test_copies_in_another_syntax_with_another_uid_or_cut_short(tmp_path):
    items = slices()
    write_all(tmp_path, items)
    write(tmp_path / "002 again.dcm", items[2], uid.ImplicitVRLittleEndian)
    write(tmp_path / "003 again.dcm", slices(InstanceNumber=99)[3])
    (tmp_path / "004.dcm.part").write_bytes((tmp_path / "004.dcm").read_bytes()[:-100])
    series = only_series(tmp_path)
    assert {file.name for file in series.set_aside} == {"002 again.dcm", "003 again.dcm", "004.dcm.part"}
    assert_holds(series)


def test_one_uid_for_all_files_makes_none_a_copy(tmp_path):
    assert_holds(only_series(write_all(tmp_path, slices(SOPInstanceUID="1.2.3.4.5"))))
    write(tmp_path / "edited.dcm", slices(OTHER, SOPInstanceUID="1.2.3.4.5")[4])
    with pytest.raises(InputError, match="share one position"):
        read_dicom(only_series(tmp_path))


@pytest.mark.parametrize("form", ["plain", "compressed", "bare", "uid per slice"])
@pytest.mark.parametrize("index", [0, 5, 11])
def test_a_slice_cut_anywhere_fails_its_series_by_name(tmp_path, form, index):
    items, syntax = slices(), uid.JPEG2000Lossless if form == "compressed" else uid.ExplicitVRLittleEndian
    for number, item in enumerate(items):
        if form == "compressed":
            compressed(item, [VOXELS[..., number].T.copy()], syntax, no_jp2=True)
        if form == "uid per slice":
            item.SeriesInstanceUID = uid.generate_uid()
    file = write_all(tmp_path, items, "IM{}", syntax=syntax, bare=form == "bare") / f"IM{index}"
    whole = file.read_bytes()
    for length in (0, 50, *range(140, len(whole), 170), len(whole) - 10):
        file.write_bytes(whole[:length])
        found, unreadable = find(tmp_path)
        assert (list(found), unreadable) == (["."], {}), length
        with pytest.raises(InputError, match=f"IM{index} cannot be"):
            read_dicom(found["."])


@pytest.mark.parametrize("content", [b"", bytes(300), b"not an image\n" * 30, VOXELS.tobytes()], ids=len)
def test_junk_fails_alone_and_in_plain_words(tmp_path, content):
    (write_all(tmp_path, slices()) / "junk.dcm").write_bytes(content)
    found, unreadable = find(tmp_path)
    assert unreadable[tmp_path / "junk.dcm"].startswith("it is not readable DICOM: it has no whole DICOM header;")
    assert_holds(found["."])


@pytest.mark.parametrize("form", ["uid per slice", "number per slice too", "two halves", "no uid"])
def test_a_series_whose_uid_an_anonymiser_broke(tmp_path, form):
    items = slices()
    for index, item in enumerate(items):
        item.SeriesInstanceUID = {"two halves": f"1.2.{index // 6}", "no uid": ""}.get(form, f"1.2.{index}")
        item.SeriesNumber = index if form == "number per slice too" else 4
    found, _ = find(write_all(tmp_path, items))
    assert list(found) == ["."]
    assert_holds(found["."])


def test_a_series_spread_over_folders_is_one_case_and_a_whole_copy_is_another(tmp_path):
    items = slices()
    write_all(tmp_path / "p1" / "a", items[:7])
    write_all(tmp_path / "p1" / "b", items[7:])
    write_all(tmp_path / "backup", items)
    write_all(tmp_path / "p2", slices(OTHER[..., :5], PatientID="ANOTHER"))
    found, _ = find(tmp_path)
    assert found.keys() == {"p1", "backup", "p2"}
    assert_holds(found["p1"])
    assert_holds(only_series(tmp_path / "p1"))


def test_a_cut_slice_in_a_folder_of_its_own_fails_its_series(tmp_path):
    last = write_all(tmp_path, slices(), "{:02}/IM") / "11" / "IM"
    last.write_bytes(last.read_bytes()[:-100])
    with pytest.raises(InputError, match="its file IM cannot be read"):
        read_dicom(find(tmp_path)[0]["."])


def test_another_series_is_not_read_in_place_of_a_damaged_one(tmp_path):
    file = write(tmp_path / "t2.dcm", enhanced(slices()))
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"t2\.dcm: it is cut short"):
        only_series(write_all(tmp_path, slices(directions=CORONAL, SeriesInstanceUID="1.2.8")))


def test_series_that_share_a_folder_are_named_by_number(tmp_path):
    write_all(tmp_path, slices(SeriesDescription="T2 tra"), "a{}")
    write_all(tmp_path, slices(OTHER, SeriesInstanceUID="1.2.3.5"), "b{}")
    write_all(tmp_path, slices(SeriesInstanceUID="1.2.3.1", SeriesNumber=1, ImageType=LOCALISER), "c{}")
    write(tmp_path / "report", not_an_image(uid.EnhancedSRStorage, "SR", SeriesInstanceUID="1.2.9", SeriesNumber=9))
    found, _ = find(tmp_path)
    assert found.keys() == {"series_4_2", "series_4_3", "series_1", "report"}
    assert [name for name, one in found.items() if not one.is_image] == ["report"]
    for wanted, name in {"1": "series_1", "t2 TRA": "series_4_2", "1.2.3.5": "series_4_3"}.items():
        assert [other for other, one in found.items() if one.matches(wanted)] == [name]
    assert_holds(found["series_1"])
    with pytest.raises(InputError, match="2 DICOM series"):
        only_series(tmp_path)
    for file in tmp_path.glob("b*"):
        file.unlink()
    assert only_series(tmp_path).path.name == "series_4"


@pytest.mark.parametrize("in_one_file", [False, True])
@pytest.mark.parametrize(
    ("other", "taken", "skipped"),
    [
        ({"EchoTime": 12}, "echo_104ms", "echo_12ms"),
        ({"directions": SAGITTAL}, "axial", "sagittal"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P"]}, "", ""),
        ({"ComplexImageComponent": "PHASE"}, "", ""),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "T2 MAP"]}, "", ""),
    ],
)
def test_a_second_stack_in_the_series(tmp_path, in_one_file, other, taken, skipped):
    items = [item for pair in zip(slices(OTHER, **other), slices(), strict=True) for item in pair]
    found, _ = find(write_all(tmp_path, [enhanced(items)] if in_one_file else items))
    names = [(f"000_{name}.dcm" if name else "000.dcm") if in_one_file else name or "." for name in (taken, skipped)]
    assert found.keys() == set(names)
    assert [name for name, one in found.items() if not one.reason_to_skip(axial_t2=True)] == names[:1]
    assert_holds(found[names[0]])
    assert_holds(found[names[1]], OTHER if skipped else VOXELS)


def test_parallel_stacks_are_told_apart_by_their_id(tmp_path):
    items = slices(StackID="1")[:5] + slices(StackID="2")[7:]
    found, _ = find(write_all(tmp_path, [enhanced(items)]))
    assert_holds(found["000_stack_1.dcm"], VOXELS[..., :5])
    assert_holds(found["000_stack_2.dcm"], VOXELS[..., 7:])


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (lambda: slices()[:5] + slices()[6:], r"a slice is missing.*004\.dcm"),
        (lambda: [enhanced(slices()[:5] + slices()[6:])], "a slice is missing"),
        (lambda: [enhanced(slices()), enhanced(slices(OTHER))], "share one position"),
        (lambda: slices()[:6] + slices(PixelSpacing=[1, 1])[6:], "differ in size, spacing"),
        (lambda: slices()[:11] + slices(ImagePositionPatient=None)[11:], r"011\.dcm has no position"),
        (lambda: [enhanced(slices(), NumberOfFrames=11)], "gives 11 frames and describes 12"),
    ],
)
def test_what_forms_no_grid_is_refused(tmp_path, items, cause):
    with pytest.raises(InputError, match=cause):
        read_dicom(only_series(write_all(tmp_path, items())))


@pytest.mark.parametrize(
    ("items", "doubt"),
    [
        (lambda: slices()[:6] + slices(PatientID="PRIVATE456")[6:], "more than one patient"),
        (lambda: slices(SpacingBetweenSlices=3)[::2], "6.0 mm apart and its header says 3.0"),
        (lambda: [*slices()[:5], slices(ImagePositionPatient=[-28.7, -20, 5])[5], *slices()[6:]], "not in line"),
    ],
)
def test_a_series_that_contradicts_itself_is_doubted(tmp_path, items, doubt):
    (found,) = read_dicom(only_series(write_all(tmp_path, items()))).doubts
    assert doubt in found
    assert "PRIVATE" not in found


@pytest.mark.parametrize(
    ("fields", "sex", "region"),
    [
        ({"PatientSex": "M", "BodyPartExamined": "PROSTATE"}, "male", "pelvis"),
        ({"PatientSex": "F", "BodyPartExamined": "BRAIN"}, "female", "head"),
        ({"PatientSex": "O", "BodyPartExamined": "ABDOMENPELVIS"}, "", ""),
        ({"BodyPartExamined": "SPINE"}, "", ""),
        ({"AnatomicRegionSequence": [dataset(CodeMeaning="Knee")]}, "", "limb"),
        ({"AnatomicRegionSequence": [dataset(CodeMeaning="Knee")], "BodyPartExamined": "HEAD"}, "", ""),
    ],
)
def test_sex_and_body_region(tmp_path, fields, sex, region):
    scan = read_dicom(only_series(write_all(tmp_path, slices(VOXELS[..., :2], **fields))))
    assert (scan.sex, scan.body_region) == (sex, region)


@pytest.mark.parametrize("in_one_file", [False, True])
@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"SeriesDescription": "AX T2 FSE prostate localization"}, ""),
        ({"SeriesDescription": "T2 TSE matched to DWI"}, ""),
        ({"SeriesDescription": "T2W_SPAIR", "InversionTime": 220}, ""),
        ({"DiffusionBValue": 0, "InversionTime": 0, "ImageType": ["ORIGINAL", "PRIMARY", "T2", "NONE"]}, ""),
        ({"SeriesDescription": "t2_haste_localizer"}, "localiser"),
        ({"SeriesDescription": "SURVEY"}, "localiser"),
        ({"ImageType": ["DERIVED", "SECONDARY", "EADC"]}, "diffusion"),
        ({"AcquisitionContrast": "DIFFUSION"}, "diffusion"),
        ({"SequenceName": "*re_b0"}, "diffusion"),
        ({"SeriesDescription": "dDWI_b0"}, "diffusion"),
        ({"EchoPlanarPulseSequence": "YES"}, "echo-planar"),
        ({"ImageType": ["DERIVED", "PRIMARY", "T2 MAP"]}, "map"),
        ({"SeriesDescription": "T2Map_tra"}, "map"),
        ({"SeriesDescription": "t2_tirm_tra"}, "STIR"),
        ({"InversionTime": 160}, "STIR"),
        ({"InversionRecovery": "YES"}, "STIR"),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIXON", "FAT"]}, "fat-only"),
        ({"EchoTime": 9}, "not T2-weighted"),
        ({"Modality": "CT"}, "not an MR"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}, "mosaic"),
    ],
)
def test_what_is_t2(tmp_path, in_one_file, fields, reason):
    items = slices(**fields)
    found = only_series(write_all(tmp_path, [enhanced(items)] if in_one_file else items)).reason_to_skip(axial_t2=True)
    assert reason in found
    assert bool(found) == bool(reason)


@pytest.mark.parametrize("form", ["classic", "enhanced", "siemens", "philips"])
def test_diffusion_that_starts_with_b_0(tmp_path, form):
    items = slices() + slices(OTHER)
    for item, b_value in zip(items, [0] * 12 + [800] * 12, strict=True):
        if form == "siemens":
            item.private_block(0x0019, "SIEMENS MR HEADER", create=True).add_new(0x0C, "IS", b_value)
        elif form == "philips":
            item.private_block(0x2001, "Philips Imaging DD 001", create=True).add_new(0x03, "FL", b_value)
        else:
            item.DiffusionBValue = b_value
    write_all(tmp_path, [enhanced(items)] if form == "enhanced" else items)
    assert only_series(tmp_path).reason_to_skip(axial_t2=True) == "a diffusion series"


def test_the_echoes_of_a_mapping_series_are_no_t2_scans(tmp_path):
    items = [item for echo in (30, 60, 90, 120) for item in slices(VOXELS[..., :4], EchoTime=echo)]
    found, _ = find(write_all(tmp_path, items))
    assert [bool(one.reason_to_skip(axial_t2=True)) for one in found.values()] == [True] * 4


def test_a_localiser_of_three_planes_is_one_skipped_case(tmp_path):
    planes = [slices(SeriesDescription="3-Plane T2 Loc", **fields) for fields in ({}, {"directions": SAGITTAL})]
    assert only_series(write_all(tmp_path, planes[0] + planes[1])).reason_to_skip(axial_t2=False) == "a localiser"


@pytest.mark.filterwarnings("error")
def test_invalid_values_that_do_not_matter_are_passed_in_silence(tmp_path):
    items = slices()
    for item in items:
        for keyword, stored in {"SeriesInstanceUID": b"1.02.x", "PatientID": b"P" * 80, "PatientSex": b"?"}.items():
            put_unchecked(item, keyword, stored)
    assert_holds(only_series(write_all(tmp_path, items)))

"""The voxels and the grid, from every way of storing them."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK
from dicom_files import (
    AFFINE,
    PICTURE,
    VOXELS,
    compressed,
    dataset,
    enhanced,
    photograph,
    slices,
    write,
    write_all,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file
from scipy.spatial.transform import Rotation

from dgseg.errors import InputError
from dgseg.images.dicom.decoding import decode
from dgseg.images.dicom.pixels import read_dicom
from dgseg.images.dicom.series import find_series, is_dicom_file, only_series


def read(path):
    return read_dicom(only_series(path))


def assert_is_the_scan(path, voxels=VOXELS):
    scan = read(path)
    np.testing.assert_array_equal(scan.pixels[0], voxels)
    np.testing.assert_allclose(scan.affine, AFFINE)
    assert not scan.doubts


@given(
    angles=st.tuples(*[st.integers(-180, 180)] * 3),
    order=st.permutations(range(4)),
    form=st.sampled_from(["classic", "shared", "per frame", "frame per file", "two files"]),
)
def test_any_orientation_and_order_lies_where_itk_puts_the_classic_series(tmp_path_factory, angles, order, form):
    folder = tmp_path_factory.mktemp("series")
    directions = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()[:2].ravel()
    items = slices(VOXELS[..., :4], directions)
    expected = SimpleITK.ReadImage(sorted(map(str, write_all(folder / "itk", items).iterdir())))
    items = [items[index] for index in order]
    stored = {
        "classic": lambda: items,
        "shared": lambda: [enhanced(items)],
        "per frame": lambda: [enhanced(items, share=False)],
        "frame per file": lambda: [enhanced([item]) for item in items],
        "two files": lambda: [enhanced(items[:2]), enhanced(items[2:])],
    }
    scan = read(write_all(folder / "scan", stored[form]()))
    np.testing.assert_array_equal(scan.pixels[0], VOXELS[..., :4])
    for index in ((0, 0, 0), (19, 0, 0), (0, 17, 3)):
        in_lps = (scan.affine @ (*index, 1))[:3] * (-1, -1, 1)
        np.testing.assert_allclose(in_lps, expected.TransformIndexToPhysicalPoint(index), atol=1e-3)


def test_an_enhanced_file_is_a_case_by_itself_and_one_slice_is_not(tmp_path):
    file = write(tmp_path / "t2" / "MR.1", enhanced(slices()))
    series = only_series(file.parent)
    assert (series.path, series.is_whole_file, series.reason_to_skip(axial_t2=True)) == (file, True, "")
    assert_is_the_scan(file)
    with pytest.raises(InputError, match="one DICOM slice; give the folder"):
        only_series(write(tmp_path / "slice.dcm", slices()[0]))


@pytest.mark.parametrize("form", ["classic", "enhanced", "compressed"])
def test_each_frame_has_its_own_rescale(tmp_path, form):
    items = slices(Modality="CT", RescaleIntercept=-1024)
    for slope, item in enumerate(items, start=1):
        item.RescaleSlope = slope / 2
    if form == "compressed":
        whole = compressed(enhanced(items), VOXELS.T, uid.JPEG2000Lossless, no_jp2=True)
        write(tmp_path / "ct.dcm", whole, uid.JPEG2000Lossless)
    else:
        write_all(tmp_path, items if form == "classic" else [enhanced(items, SOPClassUID=uid.EnhancedCTImageStorage)])
    assert_is_the_scan(tmp_path, VOXELS * np.arange(1, 13) / 2 - 1024)


def test_philips_private_copies_of_the_geometry_are_not_used(tmp_path):
    whole = enhanced(slices())
    for groups in whole.PerFrameFunctionalGroupsSequence:
        private = dataset(ImagePositionPatient=[0, 0, 0], RescaleSlope=7)
        groups.private_block(0x2005, "Philips MR Imaging DD 005", create=True).add_new(0x0F, "SQ", [private])
    assert_is_the_scan(write(tmp_path / "IM_0001", whole))


@pytest.mark.filterwarnings("ignore")
def test_a_legacy_converted_file(tmp_path):
    highdicom = pytest.importorskip("highdicom")
    required = dict.fromkeys(("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "Manufacturer"), "")
    items = slices(StudyDate="20200101", StudyTime="120000", ReferringPhysicianName="", **required)
    items = [pydicom.dcmread(file) for file in sorted(write_all(tmp_path / "classic", items).iterdir())]
    highdicom.legacy.LegacyConvertedEnhancedMRImage(items, "1.2.5", 5, "1.2.5.1", 1).save_as(tmp_path / "legacy.dcm")
    assert_is_the_scan(tmp_path / "legacy.dcm")
    assert only_series(tmp_path / "legacy.dcm").reason_to_skip(axial_t2=True) == ""


def test_a_concatenation_needs_all_its_files(tmp_path):
    items, fields = slices(), {"ConcatenationUID": "1.2.7", "InConcatenationTotalNumber": 3}
    assert_is_the_scan(write_all(tmp_path, [enhanced(items[start : start + 4], **fields) for start in (8, 0, 4)]))
    (tmp_path / "000.dcm").unlink()
    with pytest.raises(InputError, match="3 files, of which 2 are here"):
        read(tmp_path)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_no_preamble_and_no_suffix(tmp_path, syntax):
    items = slices()
    for item in items if syntax == uid.ExplicitVRBigEndian else ():
        item.PixelData = np.frombuffer(item.PixelData, "<u2").byteswap().tobytes()
    assert_is_the_scan(write_all(tmp_path, items, "IM{}", syntax=syntax, bare=True))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
@pytest.mark.parametrize("dropped", [0, 128, 132])
def test_file_meta_information_with_or_without_what_precedes_it(tmp_path, dropped, syntax):
    for file in write_all(tmp_path, slices(), "IM{}", syntax=syntax).iterdir():
        file.write_bytes(file.read_bytes()[dropped:])
    assert_is_the_scan(tmp_path)


def test_other_files_are_not_taken_for_dicom(tmp_path):
    contents = [b"", bytes(2000), b"version 1.2.840.10008.1.2", np.full(999, 8, "<u2").tobytes(), VOXELS.tobytes()]
    for number, content in enumerate(contents):
        (tmp_path / str(number)).write_bytes(content)
    assert not any(map(is_dicom_file, tmp_path.iterdir()))
    assert find_series(tmp_path.iterdir()) == ([], {})


@pytest.mark.parametrize("form", ["RLE", "bigendian", "jp2klossless", "jpeg_ls_lossless", "padded"])
def test_pydicoms_own_slice_in_each_syntax(form):
    plain, other = (get_testdata_file(f"MR_small{end}.dcm", download=False) for end in ("", f"_{form}"))
    np.testing.assert_array_equal(decode(Path(other))[0, ..., 0], pydicom.dcmread(plain).pixel_array)


def test_lossless_jpeg_of_signed_values(tmp_path):
    signed = VOXELS.astype(np.int16) - 2000
    writer = SimpleITK.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.SetUseCompression(True)
    writer.SetCompressor("JPEG")
    writer.SetFileName(str(tmp_path / ".encoded.dcm"))
    items = slices(signed)
    for index, item in enumerate(items):
        writer.Execute(SimpleITK.GetImageFromArray(signed[..., index].T))
        encoded = pydicom.dcmread(writer.GetFileName())
        item["PixelData"] = encoded["PixelData"]
    assert encoded.file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    assert_is_the_scan(write_all(tmp_path, items, syntax=uid.JPEGLosslessSV1), signed)


def test_bits_above_those_stored_are_no_part_of_a_value(tmp_path):
    assert_is_the_scan(write_all(tmp_path, slices(VOXELS | 0x8000, BitsStored=12)))


def as_scan_pixels(picture):
    return np.broadcast_to(np.atleast_3d(picture).T[..., None], (3, 20, 18, 1))


@pytest.mark.parametrize("form", ["rgb", "planes", "ybr", "palette", "jpeg", "jpeg 2000", "capture"])
def test_a_photograph_has_the_colours_of_its_png(tmp_path, form):
    smooth = np.asarray(Image.fromarray(PICTURE[:2, :2]).resize((20, 18), Image.Resampling.BILINEAR))
    expected, tolerance, syntax, item = smooth, 0, uid.ExplicitVRLittleEndian, photograph(smooth)
    if form == "planes":
        item = photograph(smooth, PlanarConfiguration=1, PixelData=np.moveaxis(smooth, 2, 0).tobytes())
    if form == "ybr":
        ybr, tolerance = np.asarray(Image.fromarray(smooth).convert("YCbCr")), 3
        item = photograph(ybr, PhotometricInterpretation="YBR_FULL")
    if form == "palette":
        indexed = Image.fromarray(smooth).quantize(256)
        expected, table = np.asarray(indexed.convert("RGB")), np.resize(indexed.getpalette(), (256, 3))
        item = photograph(np.asarray(indexed), PhotometricInterpretation="PALETTE COLOR")
        for colour, entries in zip(("Red", "Green", "Blue"), table.T, strict=True):
            item.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
            item.add_new(f"{colour}PaletteColorLookupTableData", "OW", (entries * 257).astype("<u2").tobytes())
        expected = expected * np.uint16(257)
    if form == "jpeg":
        syntax, tolerance, item.PhotometricInterpretation = uid.JPEGBaseline8Bit, 12, "YBR_FULL_422"
        item = compressed(item, [smooth], syntax, quality=100, subsampling=1)
    if form == "jpeg 2000":
        syntax, item.PhotometricInterpretation = uid.JPEG2000Lossless, "YBR_RCT"
        item = compressed(item, [smooth], syntax, no_jp2=True, mct=1)
    if form == "capture":
        item = photograph(smooth, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="OT")
    series = only_series(write(tmp_path / "eye.dcm", item, syntax))
    scan = read_dicom(series)
    assert (series.kind, series.reason_to_skip(axial_t2=False), scan.is_photo) == ("photo", "", True)
    assert (scan.pixel_mm, scan.pixels.dtype) == (None, expected.dtype)
    np.testing.assert_allclose(scan.pixels.astype(int), as_scan_pixels(expected), atol=tolerance)


@pytest.mark.parametrize("spacing", ["PixelSpacing", "ImagerPixelSpacing"])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEG2000Lossless])
def test_an_x_ray_shows_bone_bright_and_has_millimetres(tmp_path, spacing, syntax):
    shown = VOXELS[..., 0].T
    fields = {"Modality": "CR", "PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, spacing: [0.2, 0.1]}
    item = photograph(4095 - shown, SOPClassUID=uid.ComputedRadiographyImageStorage, BodyPartExamined="CHEST", **fields)
    if syntax == uid.JPEG2000Lossless:
        item = compressed(item, [4095 - shown], syntax, no_jp2=True)
    scan = read(write(tmp_path / "chest", item, syntax))
    np.testing.assert_array_equal(scan.pixels, as_scan_pixels(shown))
    np.testing.assert_array_equal(scan.affine, np.eye(4))
    assert (scan.pixel_mm, scan.body_region) == ((0.1, 0.2), "chest")


def test_each_photograph_of_a_series_or_a_file_is_a_case(tmp_path):
    pair = photograph(NumberOfFrames=2, PixelData=np.stack([PICTURE // 3, PICTURE // 4]).tobytes())
    film = photograph(Modality="US", NumberOfFrames=2, PixelData=pair.PixelData)
    write_all(tmp_path, [photograph(), photograph(PICTURE // 2), pair, film])
    *photos, skipped = find_series(sorted(tmp_path.iterdir()))[0]
    assert [one.path.name for one in photos] == ["000.dcm", "001.dcm", "002_frame_1.dcm", "002_frame_2.dcm"]
    for divisor, one in enumerate(photos, start=1):
        np.testing.assert_array_equal(read_dicom(one).pixels, as_scan_pixels(PICTURE // divisor))
    assert skipped.reason_to_skip(axial_t2=False) == "a film of 2 frames"


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ({"Rows": 60_000, "Columns": 60_000}, "over the limit"),
        ({"Rows": 8000, "Columns": 8000}, "cut short|holds only"),
        ({"NumberOfFrames": 2_000_000_000}, "over the limit"),
        ({"NumberOfFrames": 90_000}, "cut short|more than it holds"),
    ],
)
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEG2000Lossless])
def test_a_header_that_claims_more_than_is_there(tmp_path, claim, cause, syntax):
    item = photograph(**claim)
    if syntax == uid.JPEG2000Lossless:
        item = compressed(item, [PICTURE], syntax, no_jp2=True)
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path / "large.dcm", item, syntax))


@pytest.mark.parametrize("claim", [{"Rows": 32}, {"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7}])
def test_a_header_that_claims_less_than_its_compressed_frame_holds(tmp_path, claim):
    item = pydicom.dcmread(get_testdata_file("MR_small_jpeg_ls_lossless.dcm", download=False))
    item.update(claim)
    item.save_as(tmp_path / "odd.dcm")
    with pytest.raises(InputError, match="cannot be decoded"):
        read(tmp_path)


def test_a_compressed_image_of_another_size_than_its_header_gives(tmp_path):
    item = compressed(slices()[0], [VOXELS[:, :9, 0].T.copy()], uid.JPEG2000Lossless, no_jp2=True)
    with pytest.raises(InputError, match=r"pixels of odd\.dcm cannot be decoded"):
        read(write(tmp_path / "odd.dcm", item, uid.JPEG2000Lossless).parent)

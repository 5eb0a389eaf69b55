"""Volumes that are not DICOM: whole files are read, and damaged ones are refused in plain words."""

import bz2
import gzip
import logging
import re
import tracemalloc

import nibabel
import nrrd
import numpy as np
import pytest
from image_files import AFFINE, cut, write_volume, zero_a_block

from dgseg.errors import InputError
from dgseg.images.names import walk_files
from dgseg.images.reading import files_of, read_scan

VOXELS = np.random.default_rng(0).integers(0, 30_000, (24, 20, 6)).astype(np.int16)
PACKED = ["a.nii.gz", "a.nii.bz2", "a.mgz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"]
RAW = ["a.nii", "a.hdr", "a.mgh", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"]
EVERY_FORM = [*((name, True) for name in PACKED), *((name, False) for name in RAW)]


def refusal(path, capfd):
    with pytest.raises(InputError) as refused:
        read_scan(path)
    message = str(refused.value)
    assert message.startswith(f"{path}: ")
    assert "\n" not in message
    assert capfd.readouterr().err == ""
    return message


@pytest.mark.parametrize(("name", "compressed"), EVERY_FORM)
def test_a_whole_file_is_read(tmp_path, name, compressed):
    scan = read_scan(write_volume(tmp_path / name, VOXELS, compressed=compressed))
    assert np.array_equal(scan.pixels[0], VOXELS)
    np.testing.assert_allclose(scan.affine, AFFINE, atol=1e-5)
    assert (scan.oriented, scan.doubts, scan.qform) == (True, (), None)


@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize("at", [0.3, 0.6, 0.9])
def test_a_zeroed_block_fails(tmp_path, capfd, name, at):
    path = write_volume(tmp_path / name, VOXELS, compressed=True)
    zero_a_block(files_of(path)[-1], at)
    assert "again" in refusal(path, capfd)


@pytest.mark.parametrize("name", PACKED)
def test_a_wrong_checksum_fails_though_every_voxel_is_there(tmp_path, capfd, name):
    path = write_volume(tmp_path / name, VOXELS, compressed=True)
    content = bytearray(files_of(path)[-1].read_bytes())
    content[-3 if name.endswith((".mha", ".mhd", ".bz2")) else -6] ^= 1
    files_of(path)[-1].write_bytes(content)
    assert "damaged" in refusal(path, capfd)


@pytest.mark.parametrize(("name", "compressed"), EVERY_FORM)
@pytest.mark.parametrize("share", [0.01, 0.6, 0.99])
def test_a_cut_file_says_so(tmp_path, capfd, name, compressed, share):
    path = write_volume(tmp_path / name, VOXELS, compressed=compressed)
    cut(files_of(path)[-1], share)
    assert "cut short. Copy or export it again" in refusal(path, capfd)


@pytest.mark.parametrize("name", ["a.hdr", "a.nhdr", "a.mhd"])
def test_a_header_without_its_voxels_names_the_missing_file(tmp_path, capfd, name):
    path = write_volume(tmp_path / name, VOXELS)
    (data,) = files_of(path)[1:]
    data.unlink()
    assert f"{data.name}, which is missing" in refusal(path, capfd)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.png"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>\n" * 40])
def test_something_else_under_an_image_name(tmp_path, capfd, name, content):
    (tmp_path / name).write_bytes(content)
    assert "export it again" in refusal(tmp_path / name, capfd).lower()


@pytest.mark.parametrize(
    "pack",
    [
        lambda content: content,
        lambda content: gzip.compress(content) + bytes(100),
        lambda content: gzip.compress(content[:1000]) + gzip.compress(content[1000:]) + gzip.compress(b""),
        bz2.compress,
    ],
)
def test_a_nifti_file_is_read_however_it_is_packed(tmp_path, pack):
    (tmp_path / "a.nii.gz").write_bytes(pack(nibabel.Nifti1Image(VOXELS, AFFINE).to_bytes()))
    assert np.array_equal(read_scan(tmp_path / "a.nii.gz").pixels[0], VOXELS)


@pytest.mark.parametrize("version", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("byte_order", "<>")
def test_scaling_byte_order_and_extensions_are_read_as_nibabel_reads_them(tmp_path, version, byte_order):
    image = version(VOXELS / 7 - 90, AFFINE, version.header_class(endianness=byte_order), dtype=np.int16)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a note"))
    nibabel.save(image, tmp_path / "a.nii")
    expected = nibabel.load(tmp_path / "a.nii").get_fdata().astype(np.float32)
    assert np.array_equal(read_scan(tmp_path / "a.nii").pixels[0], expected)


def test_analyze_does_not_say_how_the_patient_lies(tmp_path):
    nibabel.save(nibabel.AnalyzeImage(VOXELS, AFFINE), tmp_path / "a.hdr")
    scan = read_scan(tmp_path / "a.hdr")
    assert np.array_equal(scan.pixels[0], VOXELS)
    assert (scan.oriented, scan.slice_spacing) == (False, (1.4, 1.4, 3))


@pytest.mark.parametrize("encoding", ["ascii", "bzip2"])
def test_the_rarer_nrrd_encodings(tmp_path, encoding):
    header = {"encoding": encoding, "space": "RAS", "space directions": AFFINE[:3, :3]}
    nrrd.write(str(tmp_path / "a.nrrd"), VOXELS, header)
    assert np.array_equal(read_scan(tmp_path / "a.nrrd").pixels[0], VOXELS)


@pytest.mark.parametrize("files", ["s%02d.raw 0 5 1", "LIST\n" + "\n".join(f"s{n:02}.raw" for n in range(6))])
def test_a_metaimage_with_a_file_for_each_slice(tmp_path, capfd, files):
    fields = "NDims = 3\nDimSize = 24 20 6\nElementType = MET_SHORT\nElementByteOrderMSB = True\nHeaderSize = -1\n"
    (tmp_path / "a.mhd").write_text(f"{fields}ElementDataFile = {files}\n")
    for number in range(6):
        (tmp_path / f"s{number:02}.raw").write_bytes(b"preamble" + VOXELS[..., number].astype(">i2").tobytes("F"))
    assert np.array_equal(read_scan(tmp_path / "a.mhd").pixels[0], VOXELS)
    cut(tmp_path / "s03.raw")
    assert "s03.raw" in refusal(tmp_path / "a.mhd", capfd)


def with_two_forms(path, sform, qform, qform_code=1):
    image = nibabel.Nifti1Image(VOXELS, sform)
    image.set_qform(qform, qform_code, update_affine=False)
    nibabel.save(image, path)
    return read_scan(path)


@pytest.mark.parametrize(("code", "field"), [(1, "qform"), (0, "pixdim")])
def test_two_voxel_sizes_are_both_named(tmp_path, code, field):
    (doubt,) = with_two_forms(tmp_path / "a.nii", AFFINE, AFFINE @ np.diag([1, 1, 2, 1]), code).doubts
    assert "1.4 x 1.4 x 3 mm (sform" in doubt
    assert f"1.4 x 1.4 x 6 mm ({field})" in doubt


@pytest.mark.parametrize(
    ("flips", "words"), [((-1, 1), "handednesses, LPS.*RPS"), ((-1, -1), "orientations, LPS.*RAS")]
)
def test_two_orientations_are_both_named(tmp_path, flips, words):
    (doubt,) = with_two_forms(tmp_path / "a.nii", AFFINE, np.diag([*flips, 1, 1]) @ AFFINE).doubts
    assert re.search(words, doubt)


def test_a_moved_scan_and_a_tilted_gantry_raise_no_doubt(tmp_path):
    moved = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.2, 0.1), [10, -5, 3]) @ AFFINE
    scan = with_two_forms(tmp_path / "a.nii", AFFINE, moved)
    np.testing.assert_allclose(scan.qform, moved, atol=1e-5)
    slanted = AFFINE.copy()
    slanted[1, 2] = 1.2
    assert scan.doubts == with_two_forms(tmp_path / "b.nii", slanted, AFFINE).doubts == ()


@pytest.mark.parametrize(("sform_code", "doubts"), [(0, 1), (1, 0)])
def test_a_missing_voxel_size_is_a_doubt_unless_the_sform_has_it(tmp_path, caplog, sform_code, doubts):
    content = nibabel.Nifti1Image(VOXELS, AFFINE).to_bytes()
    header = nibabel.Nifti1Header(content[:348])
    header["pixdim"][3], header["sform_code"], header["qform_code"] = 0, sform_code, 1
    (tmp_path / "a.nii").write_bytes(header.binaryblock + content[348:])
    with caplog.at_level(logging.DEBUG):
        assert len(read_scan(tmp_path / "a.nii").doubts) == doubts
    assert not caplog.records
    assert logging.getLogger("nibabel.global").level == logging.NOTSET


def large_header(dtype):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1024, 1024, 512))
    header.set_data_dtype(dtype)
    header["vox_offset"] = 352
    return header.binaryblock + bytes(4)


@pytest.mark.parametrize(("voxels", "cause"), [(b"", "cut short"), (b"\x07\x01" * 2_000_000, "too small")])
def test_a_small_file_cannot_claim_gigabytes(tmp_path, capfd, voxels, cause):
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(large_header(np.float64) + voxels))
    tracemalloc.start()
    try:
        assert cause in refusal(tmp_path / "a.nii.gz", capfd)
        assert tracemalloc.get_traced_memory()[1] < 600e6
    finally:
        tracemalloc.stop()


def test_a_whole_body_mask_of_floats_is_read_as_bytes(tmp_path):
    header = nibabel.Nifti1Header(large_header(np.float64)[:348])
    header.set_data_shape((1024, 1024, 65))
    one_slice = gzip.compress(np.full(1024**2, 2.0).tobytes())
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)) + one_slice * 65)
    pixels = read_scan(tmp_path / "a.nii.gz").pixels
    assert (pixels.dtype, pixels.min(), pixels.max()) == (np.uint8, 2, 2)


def test_only_a_training_run_hides_its_folder(tmp_path):
    records = {"scanner": '{"scanner": "log"}', "damaged": "{", "run": '{"format_version": 1, "split": {}}'}
    for name, record in records.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "run.json").write_text(record)
    assert {file.parent.name for file in walk_files(tmp_path)} == {"scanner", "damaged"}

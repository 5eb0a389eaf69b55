"""Files as users really bring them, through one `dgseg predict` per kind of image."""

import gzip

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image

from support import cases, dgseg, dgseg_error, eye, overlap, phantom, place, save, voxels, write_series

IMAGE, TRUTH = phantom()
AFFINE = np.diag([-1.4, -1.4, 3.0, 1.0])
SAME = [
    *("p1/t2.nii.gz", "p2/t2.nii.gz", "site#1/müller 01.v2.nii", "UPPER.NII.GZ", "turned.nii", "trailing_axis.nii"),
    *("rescaled.nii", "one_nan.nii", "one_hot_voxel.nii", "padded.nii", "sheared.nii", "two_forms.nii", "nifti2.nii"),
    *("itk_a.nrrd", "itk_b.mha", "itk_c.mhd", "dicom", "study/series_2"),
]
REFUSED = {
    "series.nii": "103 x 106 x 20 x 3",
    "blank.nii": "blank",
    "cut_short.nii.gz": "cut short",
    "huge.nii": "over the limit",
    "metres.nii": "implausible",
    "gap": "a slice is missing",
    "twice": "share one position",
    "broken.dcm": "not readable DICOM",
}
SKIPPED = {
    "study/series_1": "localiser",
    "study/series_3": "diffusion",
    "study/series_4": "coronal",
    "study/series_5": "not T2",
    "outline.nii": "mask, not an image",
    "lonely_mask.nii": "named like a label",
    "picture.bmp": "takes volumes",
    "picture.heic": "convert it",
}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    root = tmp_path_factory.mktemp("scans")
    for name in ("clean.nii.gz", *SAME[:3]):
        save(root / name, IMAGE)
    (root / "UPPER.NII.GZ").write_bytes((root / "clean.nii.gz").read_bytes())
    nibabel.save(nibabel.load(root / "clean.nii.gz").as_reoriented([[2, -1], [0, 1], [1, -1]]), root / "turned.nii")
    nibabel.save(nibabel.Nifti2Image(IMAGE, AFFINE), root / "nifti2.nii")
    save(root / "trailing_axis.nii", IMAGE[..., None])
    save(root / "rescaled.nii", IMAGE / 1000 - 0.5)
    for name, value in (("one_nan", np.nan), ("one_hot_voxel", 1e9)):
        spoiled = IMAGE.astype("f")
        spoiled[2, 2, 9] = value
        save(root / f"{name}.nii", spoiled)
    padded = IMAGE.astype("f")
    padded[:3] = -1024
    save(root / "padded.nii", padded)
    save(root / "sheared.nii", IMAGE, AFFINE + 0.003 * np.eye(4, k=2) * [[1], [0], [0], [0]])
    two_forms = nibabel.Nifti1Image(IMAGE, AFFINE)
    two_forms.set_qform(nibabel.affines.from_matvec(np.diag([-1, -1, 2]), [10, -5, 3]), code=1, update_affine=False)
    two_forms.header["descrip"] = b"Private^Patient"
    nibabel.save(two_forms, root / "two_forms.nii")
    for name in ("itk_a.nrrd", "itk_b.mha", "itk_c.mhd"):
        SimpleITK.WriteImage(SimpleITK.ReadImage(root / "clean.nii.gz"), root / name)

    write_series(root / "dicom", IMAGE, order=np.random.default_rng(0).permutation(20).tolist())
    write_series(root / "study", IMAGE[..., :3], "a", 1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_series(root / "study", IMAGE, "b", 2)
    write_series(root / "study", IMAGE[..., :3], "c", 3, ScanningSequence="EP")
    write_series(root / "study", IMAGE[..., :3], "d", 4, directions=(1, 0, 0, 0, 0, -1))
    write_series(root / "study", IMAGE[..., :3], "e", 5, EchoTime=9, RepetitionTime=600)
    write_series(root / "gap", IMAGE, order=[0, 1, 2, 4, 5])
    write_series(root / "twice", IMAGE, order=[0, 1, 2, 0, 1, 2])
    (root / "broken.dcm").write_bytes(b"\0" * 300)

    eye(0)[0].save(root / "picture.bmp")
    (root / "picture.heic").write_bytes(bytes(300))
    header = (
        "NRRD0004\ntype: float\ndimension: 3\nsizes: {} {} {}\nspacings: 1.4 1.4 3\nendian: little\nencoding: raw\n\n"
    )
    (root / "no_space.nrrd").write_bytes(header.format(*IMAGE.shape).encode() + IMAGE.astype("<f").tobytes("F"))
    save(root / "one_slice.nii", IMAGE[..., 10:11])
    save(root / "sagittal.nii", IMAGE, AFFINE[[2, 1, 0, 3]])
    save(root / "noise.nii", np.random.default_rng(0).random(IMAGE.shape))
    save(root / "series.nii", np.stack([IMAGE] * 3, axis=-1))
    save(root / "blank.nii", IMAGE * 0)
    save(root / "metres.nii", IMAGE, AFFINE * [0.001, 0.001, 0.001, 1])
    (root / "cut_short.nii.gz").write_bytes((root / "clean.nii.gz").read_bytes()[:9000])
    huge = nibabel.Nifti1Header()
    huge.set_data_shape((30_000, 30_000, 3_000))
    (root / "huge.nii").write_bytes(huge.binaryblock + bytes(1000))
    for name in (
        "clean_segmentation.nii.gz",
        "clean_uncertainty.nii.gz",
        "labels/clean.nii",
        "outline.nii",
        "lonely_mask.nii",
    ):
        save(root / name, TRUTH)
    return root


@pytest.fixture(scope="module")
def out(scans, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    message = dgseg_error("predict", scans, "-o", folder, "--model", run, "--dicom-seg", "--probabilities")
    assert f"{len(REFUSED)} failed, {len(SKIPPED)} skipped" in message
    return folder


def in_world_order(path):
    return nibabel.as_closest_canonical(nibabel.load(path))


def test_the_clean_scan(out):
    mask, row = voxels(out / "clean_seg.nii.gz"), cases(out)["clean.nii.gz"]
    assert mask.dtype == np.uint8
    assert overlap(mask, TRUTH) > 0.8
    assert float(row["prostate_volume_ml"]) == pytest.approx(mask.sum() * 1.4 * 1.4 * 3 / 1000, rel=1e-4)
    p = voxels(out / "clean_probability_prostate.nii.gz").clip(1e-9, 1 - 1e-9)
    entropy = -p * np.log2(p) - (1 - p) * np.log2(1 - p)
    np.testing.assert_allclose(voxels(out / "clean_uncertainty.nii.gz"), entropy, atol=0.003)
    assert overlap(p > 0.5, mask) > 0.99


@pytest.mark.parametrize("name", SAME)
def test_the_same_mask_in_world_space(out, name):
    stem = name.removesuffix(".gz").removesuffix(".GZ").rsplit(".", 1)[0]
    mask, clean = in_world_order(out / f"{stem}_seg.nii.gz"), in_world_order(out / "clean_seg.nii.gz")
    # The padding covers part of the image, so that one scan is not quite the same.
    assert overlap(mask.get_fdata(), clean.get_fdata()) > (0.97 if name == "padded.nii" else 0.995)
    np.testing.assert_allclose(mask.affine, clean.affine, atol=0.01)
    if name == "two_forms.nii":  # its header gives two voxel sizes
        assert cases(out)[name]["status"] == "review"
        return
    assert name == "padded.nii" or cases(out)[name]["status"] == cases(out)["clean.nii.gz"]["status"]
    confidence, expected = (float(cases(out)[case]["confidence"]) for case in (name, "clean.nii.gz"))
    assert confidence == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("name", ["turned", "sheared", "two_forms", "one_slice"])
@pytest.mark.parametrize("output", ["seg", "uncertainty"])
def test_outputs_copy_the_geometry_and_no_free_text(scans, out, name, output):
    source, written = nibabel.load(scans / f"{name}.nii"), nibabel.load(out / f"{name}_{output}.nii.gz")
    assert written.shape == source.shape
    for get in ("get_qform", "get_sform"):
        np.testing.assert_equal(getattr(written, get)(coded=True), getattr(source, get)(coded=True))
    assert written.header.get_zooms() == source.header.get_zooms()
    assert b"Private" not in gzip.decompress((out / f"{name}_{output}.nii.gz").read_bytes())


@pytest.mark.parametrize(("name", "cause"), [*REFUSED.items(), *SKIPPED.items()])
def test_a_bad_case_fails_alone_with_its_cause(out, name, cause):
    row = cases(out)[name]
    assert (row["status"], row["confidence"]) == ("failed" if name in REFUSED else "skipped", "")
    assert cause in row["message"]
    assert not list(out.glob(f"{name.split('.')[0]}_seg*"))


def test_labels_and_earlier_outputs_are_no_inputs(out):
    others = {"clean.nii.gz", "one_slice.nii", "sagittal.nii", "noise.nii", "no_space.nrrd"}
    assert cases(out).keys() == {*SAME, *REFUSED, *SKIPPED, *others}


@pytest.mark.parametrize("name", ["noise.nii", "sagittal.nii", "no_space.nrrd"])
def test_something_else_is_flagged(out, name):
    assert cases(out)[name]["status"] == "review"
    assert float(cases(out)[name]["confidence"]) <= 0.5


def test_the_dicom_seg_holds_the_mask_and_refers_to_its_series(scans, out):
    import highdicom

    sources = sorted(map(pydicom.dcmread, (scans / "dicom").iterdir()), key=lambda s: s.ImagePositionPatient[2])
    stored = highdicom.seg.segread(out / "dicom_seg.dcm")
    frames = stored.get_pixels_by_source_instance(
        [s.SOPInstanceUID for s in sources], assert_missing_frames_are_empty=True
    )
    assert np.array_equal(frames[..., 0].T, voxels(out / "dicom_seg.nii.gz"))
    assert stored.ReferencedSeriesSequence[0].SeriesInstanceUID == sources[0].SeriesInstanceUID


def test_no_patient_field_reaches_the_table_or_the_page(out):
    assert all(b"private" not in (out / name).read_bytes().lower() for name in ("cases.csv", "report.html"))


def test_photographs(photo_run, tmp_path):
    photo, truth = eye(7)
    photo = photo.quantize(256).convert("RGB")  # so that a palette loses nothing
    photo.save(place(tmp_path / "in" / "clean.png"))
    exif = Image.Exif()
    exif[274] = 6
    same = {
        "alpha.png": (photo.convert("RGBA"), {}),
        "palette.png": (photo.quantize(256), {}),
        "UPPER.JPG": (photo, {"quality": 95}),
        "scan.tiff": (photo, {}),
        "turned.jpeg": (photo.rotate(90, expand=True), {"quality": 95, "exif": exif}),
    }
    for name, (picture, options) in same.items():
        picture.save(tmp_path / "in" / name, **options)
    dgseg("predict", tmp_path / "in", "-o", tmp_path / "out", "--model", photo_run)

    written = Image.open(tmp_path / "out" / "clean_seg.png")
    clean = np.asarray(written)
    assert (written.mode, written.size) == ("P", photo.size)
    assert min(overlap(clean, truth), overlap(clean == 2, truth == 2)) > 0.85
    ratio = (clean == 2).any(axis=1).sum() / (clean > 0).any(axis=1).sum()
    assert float(cases(tmp_path / "out")["clean.png"]["vertical_cup_to_disc_ratio"]) == pytest.approx(ratio, abs=1e-5)
    for name in same:
        mask = np.asarray(Image.open(tmp_path / "out" / f"{name.split('.')[0]}_seg.png"))
        assert overlap(mask, clean) > 0.95 if "quality" in same[name][1] else np.array_equal(mask, clean), name

"""A label that lies on its image's voxels is read exactly, however it is stored."""

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelling import AFFINE, checked, moved, write_datastore, write_nrrd
from PIL import Image, ImageOps

from dgseg import InputError, Task
from dgseg.data.cases import read_mask
from dgseg.images.reading import read_scan
from dgseg.images.scan import Scan
from dgseg.images.writing import encode_mask
from support import eye, phantom, place, save

ZONES = Task(name="zones", labels={"pz": 1, "tz": 2})
MASK = np.pad(np.random.default_rng(0).integers(0, 3, (7, 5, 3), np.uint8), ((3, 5), (4, 2), (2, 3)))
OBLIQUE = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.3, 0.2, -0.1) @ AFFINE[:3, :3], [9, -40, 3])
SCAN = Scan(np.zeros((1, *MASK.shape)), OBLIQUE)


@given(
    start=st.tuples(*[st.integers(-3, 2)] * 3),
    axes=st.permutations(range(3)),
    flips=st.tuples(*[st.sampled_from([1, -1])] * 3),
    shape=st.sampled_from([(14, 12, 9), (19, 15, 12)]),
)
def test_any_extent_and_axis_order(tmp_path_factory, start, axes, flips, shape):
    window = tuple(slice(low + 10, low + 10 + length) for low, length in zip(start, shape, strict=True))
    label = nibabel.Nifti1Image(np.pad(MASK, 10)[window], moved(OBLIQUE, start))
    path = tmp_path_factory.mktemp("extent") / "a.nii"
    nibabel.save(label.as_reoriented(np.column_stack([axes, flips])), path)
    assert np.array_equal(read_mask(path, SCAN, ZONES), MASK)


@pytest.mark.parametrize(
    ("values", "affine", "message"),
    [
        (MASK[1:], moved(OBLIQUE, (0.5, 0, 0)), "another grid"),
        (MASK, moved(OBLIQUE, (0, 0, 1)), "1.0 voxels away"),
        (MASK.transpose(1, 0, 2), OBLIQUE, "its size is 11 x 15 x 8"),
        (MASK[1:], moved(OBLIQUE, (8, 0, 0)), "labelled voxels lie outside"),
        (MASK[1:], moved(OBLIQUE, (80, 0, 0)), "wholly outside"),
    ],
)
def test_a_label_that_lies_elsewhere_is_refused(tmp_path, values, affine, message):
    with pytest.raises(InputError, match=message):
        read_mask(save(tmp_path / "a.nii", values, affine), SCAN, ZONES)


@pytest.mark.parametrize("stored_as", [np.uint8, np.int16])
def test_scaled_integers(tmp_path, stored_as):
    nibabel.save(nibabel.Nifti1Image(MASK.astype(float), OBLIQUE, dtype=stored_as), tmp_path / "a.nii")
    assert nibabel.load(tmp_path / "a.nii").dataobj.slope < 1
    assert np.array_equal(read_mask(tmp_path / "a.nii", SCAN, ZONES), MASK)
    nibabel.save(nibabel.Nifti1Image(MASK / 2, OBLIQUE, dtype=stored_as), tmp_path / "soft.nii")
    with pytest.raises(InputError, match="does not list"):
        read_mask(tmp_path / "soft.nii", SCAN, ZONES)


@pytest.mark.parametrize("shift", [(2, 0, 1), (3.3, -1.7, 0.5)])
@pytest.mark.parametrize("crop", [0, 4])
def test_a_label_that_follows_the_qform(tmp_path, prostate, shift, crop):
    image, mask = phantom()
    stored = nibabel.Nifti1Image(image, AFFINE)
    stored.set_qform(moved(AFFINE, shift), code="scanner")
    nibabel.save(stored, tmp_path / "a.nii")
    scan, label = read_scan(tmp_path / "a.nii"), tmp_path / "a_seg.nii"
    save(label, mask[crop:], moved(moved(AFFINE, shift), (crop, 0, 0)))
    if crop and shift == (2, 0, 1):
        with pytest.raises(InputError, match="qform"):
            read_mask(label, scan, prostate)
    else:
        assert np.array_equal(read_mask(label, scan, prostate), mask)
        checked(tmp_path, prostate)


def test_bmp_masks_are_read_and_jpeg_masks_blame_jpeg(tmp_path, fundus):
    photo, mask = eye(0)
    photo.save(place(tmp_path / "images/a.jpg"))
    Image.fromarray(np.uint8([255, 128, 0])[mask]).save(place(tmp_path / "masks/a.bmp"))
    assert "1 cases" in checked(tmp_path, fundus)
    # Compression leaves only values that the task lists, in the wrong places.
    Image.fromarray(mask).save(tmp_path / "masks/a.bmp", "JPEG")
    with pytest.raises(InputError, match=r"a\.bmp: .*JPEG compression.* PNG"):
        checked(tmp_path, fundus)


@pytest.mark.parametrize("form", ["nrrd", "nifti", "nifti in RAS", "cropped segments"])
def test_a_photographs_label_as_a_volume_of_one_slice(tmp_path, fundus, form):
    photo, mask = eye(0)
    photo.save(tmp_path / "a.png")
    volume, lps = mask.T[..., None], np.diag([-0.26, -0.26, 1, 1])
    label = place(tmp_path / "labels/final" / ("a.nii.gz" if "nifti" in form else "a.nrrd"))
    if form == "nrrd":
        write_nrrd(label, volume, affine=lps)
    elif form == "cropped segments":
        write_nrrd(label, volume[9:-3, 5:], [("rim", 1, 0), ("cup", 2, 0)], moved(lps, (9, 5, 0)))
    else:
        image = nibabel.Nifti1Image(volume, lps)
        nibabel.save(image if form == "nifti" else nibabel.as_closest_canonical(image), label)
    assert np.array_equal(read_mask(label, read_scan(tmp_path / "a.png"), fundus), volume)
    assert "labels from MONAI Label" in checked(tmp_path, fundus)


def turned_photo(folder, orientation, size=(120, 100)):
    """Returns the scan, its mask on the stored pixels, and its mask as a viewer shows it."""
    photo, stored = eye(0, size)
    exif = Image.Exif()
    exif[274] = orientation
    photo.save(place(folder / "a.jpg"), exif=exif)
    Image.fromarray(stored).save(folder / "tagged", "PNG", exif=exif)
    with Image.open(folder / "tagged") as tagged:
        return read_scan(folder / "a.jpg"), stored, np.asarray(ImageOps.exif_transpose(tagged))


@pytest.mark.parametrize("drawn_on", ["stored", "shown"])
@pytest.mark.parametrize(("orientation", "size"), [(2, (120, 100)), (3, (120, 100)), (6, (100, 100))])
def test_a_mask_on_a_turned_photograph_is_in_doubt_until_declared(tmp_path, fundus, orientation, size, drawn_on):
    scan, stored, shown = turned_photo(tmp_path, orientation, size)
    Image.fromarray(stored if drawn_on == "stored" else shown).save(tmp_path / "a_mask.png")
    with pytest.raises(InputError, match=r"a_mask\.png: an EXIF tag.*masks_drawn_on"):
        checked(tmp_path, fundus)
    (tmp_path / "dgseg.yaml").write_text(f"masks_drawn_on: {drawn_on}")
    checked(tmp_path, fundus)
    assert np.array_equal(read_mask(tmp_path / "a_mask.png", scan, fundus)[..., 0].T, shown)


@pytest.mark.parametrize(("orientation", "form"), [(6, "stored"), (8, "shown"), (3, "ours"), (3, "slicer")])
def test_a_mask_whose_size_or_maker_tells_how_it_lies(tmp_path, fundus, orientation, form):
    scan, stored, shown = turned_photo(tmp_path, orientation)
    label = place(tmp_path / "labels/final" / ("a.nrrd" if form == "slicer" else "a.png"))
    if form == "slicer":
        write_nrrd(label, stored.T[..., None], affine=np.diag([-1, -1, 1, 1]))
        write_datastore(tmp_path, "a", ".nrrd", [{"name": "rim", "idx": 1}, {"name": "cup", "idx": 2}])
    elif form == "ours":
        label.write_bytes(encode_mask(shown.T[..., None], scan))
    else:
        Image.fromarray(stored if form == "stored" else shown).save(label)
    checked(tmp_path, fundus)
    assert np.array_equal(read_mask(label, scan, fundus)[..., 0].T, shown)

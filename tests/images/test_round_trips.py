"""Whatever the grid and the format, a mask is written where it was found."""

import gzip
import io
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from image_files import write_volume
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

from dgseg.images.reading import read_scan
from dgseg.images.writing import encode_mask

ANY_FORMAT = ["a.nii", "a.nii.gz", "a.nii.bz2", "a.hdr", "a.mgz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"]
MARK = 100


def three(values):
    return st.tuples(values, values, values).map(np.array)


@st.composite
def grids(draw, max_shear=0.2):
    """Any axis order and flips, with thick slices in any plane, tilted and sheared."""
    axes = np.eye(3)[draw(st.permutations(range(3)))] * draw(three(st.sampled_from([1, -1])))
    spacing = draw(three(st.floats(0.5, 0.6)))
    spacing[draw(st.integers(0, 2))] = draw(st.floats(1, 8))
    tilt = Rotation.from_rotvec(draw(three(st.floats(-0.2, 0.2)))).as_matrix()
    shear = np.eye(3) + draw(st.floats(0, max_shear)) * np.eye(3, k=2)
    return nibabel.affines.from_matvec(tilt @ shear @ axes * spacing, draw(three(st.floats(-200, 200))))


@st.composite
def marked_volumes(draw):
    """Noise with one bright voxel, and that voxel's index."""
    shape = draw(three(st.integers(1, 7)))
    dtype = draw(st.sampled_from([np.uint8, np.int16, np.int32, np.float32]))
    voxels = np.random.default_rng(0).integers(0, MARK, shape).astype(dtype)
    index = tuple(draw(st.integers(0, length - 1)) for length in shape)
    voxels[index] = MARK
    return voxels, index


def saved_and_read(name, voxels, affine, compressed=False):
    with tempfile.TemporaryDirectory() as folder:
        return read_scan(write_volume(Path(folder) / name, voxels, affine, compressed))


def mask_of_the_mark(scan):
    """Found in slice order, as a network finds it."""
    mask = np.zeros(scan.pixels.shape, np.uint8)
    scan.to_slice_order(mask)[scan.to_slice_order(scan.pixels) == MARK] = 1
    return encode_mask(mask[0], scan)


@settings(max_examples=100)
@given(marked_volumes(), grids(), st.sampled_from(ANY_FORMAT), st.booleans())
def test_a_mask_lies_on_its_voxel_in_the_world(volume, affine, name, compressed):
    voxels, index = volume
    scan = saved_and_read(name, voxels, affine, compressed)
    written = nibabel.Nifti1Image.from_bytes(gzip.decompress(mask_of_the_mark(scan)))
    assert written.shape == voxels.shape
    found = nibabel.affines.apply_affine(written.affine, np.argwhere(written.get_fdata()))
    np.testing.assert_allclose(found, [nibabel.affines.apply_affine(affine, index)], atol=1e-3)
    assert scan.doubts == ()


@given(marked_volumes(), grids(max_shear=0), st.sampled_from(ANY_FORMAT))
def test_itk_finds_the_mask_in_the_same_place(volume, affine, name):
    voxels, index = volume
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "mask.nii.gz").write_bytes(mask_of_the_mark(saved_and_read(name, voxels, affine)))
        mask = SimpleITK.ReadImage(Path(folder) / "mask.nii.gz")
    (found,) = np.argwhere(SimpleITK.GetArrayFromImage(mask).T).tolist()
    expected = nibabel.affines.apply_affine(affine, index) * (-1, -1, 1)
    np.testing.assert_allclose(mask.TransformIndexToPhysicalPoint(found), expected, atol=0.05)


@given(
    marked_volumes(), grids(), st.sampled_from(ANY_FORMAT), st.permutations(range(3)), three(st.sampled_from([1, -1]))
)
def test_another_format_and_axis_order_give_the_same_slices(volume, affine, name, axes, flips):
    turned = nibabel.Nifti1Image(volume[0], affine).as_reoriented(np.column_stack([axes, flips]))
    first = saved_and_read("a.nii", volume[0], affine)
    second = saved_and_read(name, np.asarray(turned.dataobj), turned.affine)
    assert second.fingerprint() == first.fingerprint()
    assert second.slice_shape == first.slice_shape
    np.testing.assert_allclose(second.slice_spacing, first.slice_spacing, atol=1e-3)


@given(marked_volumes(), st.integers(1, 8), st.sampled_from(["a.png", "a.tif", "a.webp"]))
def test_a_photos_mask_lies_on_the_picture_that_a_viewer_shows(volume, tag, name):
    stored = Image.fromarray(volume[0].max(axis=2).astype(np.uint8))
    stored.getexif()[274] = tag
    with tempfile.TemporaryDirectory() as folder:
        stored.save(Path(folder) / name, exif=stored.getexif(), lossless=True)
        mask = Image.open(io.BytesIO(mask_of_the_mark(read_scan(Path(folder) / name))))
    assert np.array_equal(mask, np.asarray(ImageOps.exif_transpose(stored)) == MARK)

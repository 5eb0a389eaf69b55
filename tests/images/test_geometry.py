import gzip
import itertools

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import dgseg
from dgseg.images.reading import read_scan
from dgseg.images.scan import Scan
from dgseg.images.writing import encode_mask
from dgseg.segmenting.masks import restore_probability
from dgseg.segmenting.model import prepare
from support import overlap

ORIENTATIONS = [
    np.column_stack([axes, flips])
    for axes in itertools.permutations(range(3))
    for flips in itertools.product((1, -1), repeat=3)
]


@pytest.mark.parametrize("thick_axis", range(3))
def test_all_48_storage_orders_give_the_same_slices(thick_axis):
    spacing = [0.7, 0.8, 0.75, 1]
    spacing[thick_axis] = 3.0
    image = nibabel.Nifti1Image(np.random.default_rng(0).random((5, 6, 7)), np.diag(spacing))
    expected = np.moveaxis(image.get_fdata(), thick_axis, 2)
    for orientation in ORIENTATIONS:
        stored = image.as_reoriented(orientation)
        scan = Scan(stored.get_fdata()[None], stored.affine)
        slices = scan.to_slice_order(scan.pixels)
        assert np.array_equal(slices[0], expected)
        assert scan.slice_spacing[2] == 3.0


@pytest.mark.parametrize("seed", range(25))
def test_a_ball_comes_back_where_it_was_on_any_grid(seed, tmp_path, prostate):
    """Random size, spacing, axis order, tilt and shear: in through the preprocessing, and out through the writer."""
    random = np.random.default_rng(seed)
    spacing = np.array([*random.uniform(0.5, 1.6, 2), random.uniform(1, 5)])
    shape = tuple((random.uniform(70, 110, 3) / spacing).astype(int))
    tilt = Rotation.from_rotvec(random.uniform(-0.25, 0.25, 3)).as_matrix() + np.triu(
        random.uniform(0, 0.01, (3, 3)), 1
    )
    affine = nibabel.affines.from_matvec(tilt * spacing, random.uniform(-90, 90, 3))
    offsets = (np.moveaxis(np.indices(shape), 0, 3) - random.uniform(0.35, 0.65, 3) * shape) * spacing
    ball = np.linalg.norm(offsets, axis=-1) < 20
    image = nibabel.Nifti1Image((ball + random.uniform(0, 0.02, shape)).astype("f"), affine)
    nibabel.save(image.as_reoriented(ORIENTATIONS[random.integers(48)]), tmp_path / "ball.nii")

    plan = dgseg.make_plan(prostate, preprocessing=[{"step": "resample", "pixel_mm": 1.25}])
    scan, slices = prepare(tmp_path / "ball.nii", plan)
    levels = restore_probability(slices.pixels.clamp(0, 1), scan)
    written = nibabel.Nifti1Image.from_bytes(gzip.decompress(encode_mask((levels[0] > 127).view("u1"), scan)))
    source = nibabel.load(tmp_path / "ball.nii")
    assert np.array_equal(written.affine, source.affine)
    assert overlap(written.get_fdata(), source.get_fdata() > 0.5) > 0.98


def test_spacing_in_metres_is_read_as_such(tmp_path):
    image = nibabel.Nifti1Image(np.zeros((4, 4, 4), "f"), np.diag([0.001, 0.001, 0.003, 1]))
    image.header.set_xyzt_units("meter")
    nibabel.save(image, tmp_path / "a.nii")
    assert read_scan(tmp_path / "a.nii").slice_spacing == (1, 1, 3)

"""Segments mean what their file calls them."""

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelling import AFFINE, checked, moved, write_datastore, write_nrrd, write_palette
from PIL import Image

from dgseg import InputError, Task
from dgseg.data.cases import read_mask
from dgseg.images.reading import read_scan
from dgseg.images.scan import Scan
from dgseg.images.writing import encode_mask
from support import SAMPLE_DATA, eye, needs_sample_data, phantom, place, save

GLAND = Task(name="prostate", labels={"prostate": [1, 2]})
KIDNEY = Task(name="kidney", labels={"kidney": 1, "tumour": [2, 3], "cyst": 4})
ZONES = Task(name="zones", labels={"pz": 1, "tz": 2}, structures={"gland": ["pz", "tz"], "pz": "pz", "tz": "tz"})
NESTED = Task(name="eye", labels={"rim": 1, "cup": 2}, structures={"disc": ["rim", "cup"], "cup": "cup"})
SCAN = Scan(np.zeros((1, 20, 16, 5)), AFFINE)


def box(x, y=(4, 12)):
    region = np.zeros(SCAN.shape, np.uint8)
    region[slice(*x), slice(*y), 1:4] = 1
    return region


LEFT, MIDDLE, RIGHT = box((2, 7)), box((7, 12)), box((12, 17))
OUTER, INNER = box((2, 17)), box((6, 10), (6, 10))


@pytest.fixture
def read(tmp_path):
    def write_and_read(task, values, *segments):
        return read_mask(write_nrrd(tmp_path / "a.seg.nrrd", np.array(values), segments), SCAN, task)

    return write_and_read


def test_another_organ_is_left_out_and_the_check_says_so(tmp_path):
    image, gland = phantom()
    labels = gland.copy()
    labels[2:9, 2:9] = 2
    scan = read_scan(save(tmp_path / "p0.nii", image))
    label = write_nrrd(tmp_path / "p0.seg.nrrd", labels, [("Prostate", 1, 0), ("Rectum", 2, 0)])
    assert np.array_equal(read_mask(label, scan, GLAND), gland)
    assert "Left out the segment 'Rectum'" in checked(tmp_path, GLAND)


def test_names_of_which_none_is_known_are_refused_until_they_are_explained(tmp_path, read):
    file = (LEFT + 2 * RIGHT, ("Whole organ", 2, 0), ("Rectum", 1, 0))
    with pytest.raises(InputError, match=r"a\.seg\.nrrd: .*'Rectum'.*knows none.*other_names"):
        read(GLAND, *file)
    assert np.array_equal(read(GLAND.changed(other_names={"prostate": "whole-organ"}), *file), RIGHT)
    (tmp_path / "dgseg.yaml").write_text("other_names: {background: [rectum]}")
    assert not read(GLAND, *file).any()


def test_a_name_keeps_its_accents(tmp_path):
    label = write_nrrd(tmp_path / "a.seg.nrrd", LEFT, [("NAME", 1, 0)])
    label.write_bytes(label.read_bytes().replace(b"NAME", "Próstata".encode()))
    assert np.array_equal(read_mask(label, SCAN, GLAND.changed(other_names={"prostate": "PRÓSTATA"})), LEFT)


def test_default_names_go_by_value(read):
    assert np.array_equal(read(KIDNEY, 3 * LEFT + RIGHT, ("Segment_1", 3, 0), ("Segment_2", 1, 0)), 2 * LEFT + RIGHT)
    assert np.array_equal(read(GLAND, [OUTER, INNER], ("Segment_1", 1, 0), ("Segment_2", 1, 1)), OUTER)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("name", "outer"), [("Disc", OUTER), ("rim", OUTER), ("rim", OUTER - INNER)])
def test_nested_structures_on_separate_layers(read, name, outer, order):
    names, layers = zip(*[(name, outer), ("CUP", INNER)][::order], strict=True)
    assert np.array_equal(read(NESTED, layers, (names[0], 1, 0), (names[1], 1, 1)), OUTER + INNER)


def test_a_whole_structure_beside_its_parts(read):
    layers = [LEFT + MIDDLE, 2 * LEFT + MIDDLE]
    assert np.array_equal(read(ZONES, layers, ("gland", 1, 0), ("TZ", 2, 1), ("PZ", 1, 1)), layers[1])
    assert np.array_equal(read(ZONES, [layers[0], LEFT], ("gland", 1, 0), ("TZ", 1, 1)), layers[1])


def test_an_old_slicer_file_has_a_layer_per_segment_and_no_values(read):
    assert np.array_equal(read(KIDNEY, [INNER, OUTER], ("cyst",), ("kidney",)), OUTER + 3 * INNER)


@pytest.mark.parametrize(
    ("task", "values", "segments", "message"),
    [
        (ZONES, OUTER, [("gland", 1, 0)], "may be pz or tz"),
        (ZONES, [LEFT + MIDDLE, MIDDLE + RIGHT], [("pz", 1, 0), ("tz", 1, 1)], "50% of its .z is .z too"),
        (NESTED, [OUTER, INNER], [("cup", 1, 0), ("disc", 1, 1)], "names look swapped"),
        (NESTED, [OUTER, INNER], [("Segment_1", 1, 0), ("Segment_2", 1, 1)], "each layer counts anew"),
        (KIDNEY, LEFT + 2 * RIGHT, [("cyst", 1, 0), ("Segment_2", 2, 0)], "do not follow the task's"),
        (GLAND, LEFT + 2 * RIGHT, [("prostate", 1, 0)], "the value 2, to which its header gives no name"),
        (GLAND, LEFT + 2 * RIGHT, [("prostate", 1, 0), ("ignore", 2, 0)], "region to ignore"),
    ],
)
def test_what_stays_ambiguous_is_refused(read, task, values, segments, message):
    with pytest.raises(InputError, match=message):
        read(task, values, *segments)


@pytest.mark.parametrize("first_idx", [1, 2])
def test_a_label_from_monai_label_is_numbered_by_position(tmp_path, first_idx):
    label = save(tmp_path / "labels/final/a.nii.gz", LEFT + 2 * MIDDLE + 3 * RIGHT)
    assert np.array_equal(read_mask(label, SCAN, KIDNEY), LEFT + 2 * MIDDLE + 2 * RIGHT)
    # Where the plugin skips a segment called background, `idx` still counts it and the values do not.
    info = [{"name": name, "idx": idx} for idx, name in enumerate(("kidney", "tumour", "cyst"), first_idx)]
    write_datastore(tmp_path, "a", ".nii.gz", info)
    assert np.array_equal(read_mask(label, SCAN, KIDNEY), LEFT + 2 * MIDDLE + 4 * RIGHT)


@pytest.mark.parametrize("names", [("disc", "cup"), ("Optic cup", "optic_disc")])
def test_labelmes_folder(tmp_path, fundus, names):
    photo, mask = eye(0)
    for name in ("img.png", "label_viz.png"):
        photo.save(place(tmp_path / "eye_json" / name))
    label = write_palette(tmp_path / "eye_json/label.png", mask if names[0] == "disc" else np.uint8([0, 2, 1])[mask])
    label.with_name("label_names.txt").write_text("\r\n".join(["_background_", *names, ""]))
    scan = read_scan(label.with_name("img.png"))
    assert np.array_equal(read_mask(label, scan, fundus)[..., 0].T, mask)
    assert "labelme" in checked(tmp_path, fundus)
    label.with_name("img_seg.png").write_bytes(encode_mask(mask.T[..., None], scan))
    assert np.array_equal(read_mask(label.with_name("img_seg.png"), scan, fundus)[..., 0].T, mask)


@pytest.mark.parametrize("form", ["colour", "palette", "line numbers"])
def test_cvats_folders(tmp_path, fundus, form):
    photo, mask = eye(0)
    photo.save(place(tmp_path / "JPEGImages/eye.jpg"))
    (tmp_path / "labelmap.txt").write_text(
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncup:51,221,255::\nrim:250,50,83::\n"
    )
    colour = Image.fromarray(np.uint8([(0, 0, 0), (250, 50, 83), (51, 221, 255)])[mask])
    forms = {
        "colour": colour,
        "palette": colour.quantize(3),
        "line numbers": Image.fromarray(np.uint8([0, 2, 1])[mask]),
    }
    for folder in ("SegmentationClass", "SegmentationObject"):
        forms[form].save(place(tmp_path / folder / "eye.png"))
    label, scan = tmp_path / "SegmentationClass/eye.png", read_scan(tmp_path / "JPEGImages/eye.jpg")
    assert np.array_equal(read_mask(label, scan, fundus)[..., 0].T, mask)
    assert "CVAT" in checked(tmp_path, fundus)
    colour.putpixel((0, 0), (1, 2, 3))
    colour.save(label)
    with pytest.raises(InputError, match="the colour 1,2,3"):
        read_mask(label, scan, fundus)


@given(
    values=st.lists(st.integers(1, 255), min_size=6, max_size=6, unique=True),
    stored=st.permutations([1, 2, 3, 4]),
    respell=st.sampled_from([str.upper, str.title, lambda name: name.replace("_", " ")]),
)
def test_any_table_reads_a_file_by_its_values_or_else_by_its_names(tmp_path_factory, values, stored, respell):
    folder, names = tmp_path_factory.mktemp("table"), ("left_part", "middle_part", "right_part")
    task = Task(name="parts", labels={name: values[index::3] for index, name in enumerate(names)})
    regions = np.array([LEFT, MIDDLE, RIGHT, box((2, 17), (13, 15))])

    def mask(values):
        return np.tensordot(np.uint8(values), regions[: len(values)], 1)

    assert np.array_equal(read_mask(save(folder / "a.nii", mask(values[3:])), SCAN, task), mask(values[:3]))
    segments = [(respell(name), value, 0) for name, value in zip((*names, "other"), stored, strict=True)]
    label = write_nrrd(folder / "a.nrrd", mask(stored)[1:, 2:], segments, moved(AFFINE, (1, 2, 0)))
    assert np.array_equal(read_mask(label, SCAN, task), mask(values[:3]))
    nibabel.save(
        nibabel.Nifti1Image(mask([*values[:3], min(set(range(1, 9)) - set(values))]), AFFINE), folder / "b.nii"
    )
    with pytest.raises(InputError, match="does not list"):
        read_mask(folder / "b.nii", SCAN, task)


@needs_sample_data
def test_real_slicer_files_with_and_without_layers_agree():
    task = Task(name="chest", labels={"right_lung": 7, "ribs": 9})
    scan = read_scan(SAMPLE_DATA / "slicer/CTChest4.nrrd")
    plain, layered = (read_mask(file, scan, task) for file in sorted(SAMPLE_DATA.glob("slicer/*.seg.nrrd")))
    assert np.unique(plain).tolist() == [0, 7, 9]
    assert np.array_equal(plain, layered)

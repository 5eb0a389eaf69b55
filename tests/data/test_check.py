import nibabel
import numpy as np
import pytest
from PIL import Image

from dgseg import InputError, Task
from dgseg.data.cases import read_mask
from dgseg.images.reading import read_scan
from support import BRIEF, dgseg, dgseg_error, eye, phantom, place, save, write_series


def test_every_problem_is_listed_at_once_and_stops_training(tmp_path):
    data, mask = tmp_path / "data", phantom()[1]

    def case(name, seed, label=mask, affine=None, label_affine=None):
        save(data / f"{name}.nii.gz", phantom(seed)[0], affine)
        if label is not None:
            save(data / f"{name}_seg.nii.gz", label, affine if label_affine is None else label_affine)

    case("A/good", 0)
    case("B/copy", 0)
    case("A/unlabelled", 1, None)
    case("A/value", 2, mask * 9)
    case("A/inverted", 3, 1 - mask)
    case("A/resized", 4, mask[::2, ::2], label_affine=np.diag([-2.8, -2.8, 3, 1]))
    case("A/shifted", 5, label_affine=nibabel.affines.from_matvec(np.diag([-1.4, -1.4, 3]), [7, 0, 0]))
    case("B/metres", 6, affine=np.diag([0.0014, 0.0014, 0.003, 1]))
    case("B/damaged", 7)
    (data / "B/damaged.nii.gz").write_bytes((data / "B/damaged.nii.gz").read_bytes()[:5000])
    save(data / "B/orphan_seg.nii.gz", mask)
    save(data / "B/lost.nii.gz", np.tile(phantom(8)[0], (2, 2, 1)), np.eye(4))
    save(data / "B/lost_seg.nii.gz", np.tile(mask, (2, 2, 1)), np.eye(4))

    message = dgseg_error("check", data)
    expected = {
        "unlabelled.nii.gz": "no label",
        "value_seg.nii.gz": "the value 9",
        "inverted_seg.nii.gz": "reads inverted",
        "resized_seg.nii.gz": "its size is 52 x",
        "shifted_seg.nii.gz": "another grid",
        "metres.nii.gz": "implausible",
        "lost.nii.gz": "1 x 1 x 1",
        "damaged.nii.gz": "cut short",
        "orphan_seg.nii.gz": "no image",
        "copy.nii.gz": "same image",
    }
    assert "has 10 problems" in message
    for file, cause in expected.items():
        assert any(file in line and cause in line for line in message.splitlines()), file
    assert dgseg_error("train", data, "-o", tmp_path / "run", *BRIEF).count("\n") == 10


@pytest.mark.parametrize("stored", [(0, 128, 255), (0, 255, 255)])
def test_a_fundus_mask_with_black_background_reads_inverted(tmp_path, stored):
    photo, mask = eye(0)
    photo.save(place(tmp_path / "image" / "a.png"))
    Image.fromarray(np.array(stored, np.uint8)[mask]).save(place(tmp_path / "mask" / "a.png"))
    assert "reads inverted" in dgseg_error("check", tmp_path, "--task", "fundus")


@pytest.mark.parametrize("form", ["ours", "dofe", "dofe in colour", "grey palette", "colour palette"])
def test_fundus_masks_mean_the_same_however_they_are_stored(tmp_path, fundus, form):
    photo, mask = eye(0)
    photo.save(tmp_path / "a.png")
    grey, palette = Image.fromarray(np.array([255, 128, 0], np.uint8)[mask]), Image.fromarray(mask)
    palette.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0])
    forms = {"ours": Image.fromarray(mask), "dofe": grey, "dofe in colour": grey.convert("RGB")}
    {**forms, "grey palette": grey.quantize(3), "colour palette": palette}[form].save(tmp_path / "m.png")
    assert np.array_equal(read_mask(tmp_path / "m.png", read_scan(tmp_path / "a.png"), fundus)[..., 0].T, mask)


@pytest.mark.parametrize("value", [np.uint8(255), np.int16(2), np.float32(1.00001)])
def test_volume_labels_in_any_type_and_axis_order(tmp_path, prostate, value):
    image, mask = phantom()
    label = nibabel.load(save(tmp_path / "m.nii", mask * value)).as_reoriented([[2, 1], [0, -1], [1, 1]])
    nibabel.save(label, tmp_path / "turned.nii")
    assert np.array_equal(
        read_mask(tmp_path / "turned.nii", read_scan(save(tmp_path / "a.nii", image)), prostate), mask
    )


def test_a_dicom_series_is_training_input_too(tmp_path, capsys):
    image, mask = phantom()
    write_series(tmp_path / "A" / "p1", image)
    save(tmp_path / "A" / "p1_segmentation.nii.gz", mask)
    dgseg("check", tmp_path)
    assert "A: 1 case" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: x\nlabels: {a: 1}", "needs a 'task:' entry"),
        ("task: {name: x, labels: {a: 1}, miror: true}", "Did you mean 'mirror'?"),
        ("task: {name: x, labels: {a: 1, b: 1}}", "one value to two labels"),
        ("task: {name: x, labels: {a: 1, a: 2}}", "given twice"),
        ("task: {name: x, labels: {1: liver}}", "whole numbers"),
        ("task: {name: x, labels: {a: 1}, structures: {s: [b]}}", "no label 'b'"),
        ("task: {name: x, labels: {a: 1}, structures: [a]}", "map each name to labels"),
        ("task: {name: x, labels: {a: 1}, structures: {a: 1}}", "no label '1'"),
        ("task: {name: x, labels: {a: 1}, tolerance: wide}", "must be a valid number"),
        ("task:\n\tname: x", "cannot be read"),
    ],
)
def test_a_faulty_task_file_names_its_fault(sites, tmp_path, text, message):
    (tmp_path / "task.yaml").write_text(text)
    assert message in dgseg_error("check", sites, "--task", tmp_path / "task.yaml")


def test_a_label_file_is_read_by_the_one_table_that_makes_sense_of_it(tmp_path):
    image, mask = phantom()
    scan = read_scan(save(tmp_path / "a.nii", image))
    either_way = Task(name="organ", labels={"organ": 1}, other_encodings={"background": 1, "organ": 0})
    for stored in (mask, 1 - mask):
        assert np.array_equal(read_mask(save(tmp_path / "m.nii", stored), scan, either_way), mask)
    kidney = Task(name="kidney", labels={"kidney": 1, "tumour": 2}, other_encodings=[{"kidney": 2, "tumour": 3}])
    assert np.array_equal(read_mask(save(tmp_path / "m.nii", mask * 3), scan, kidney), mask * 2)
    with pytest.raises(InputError, match=r"m\.nii: its values fit several"):
        read_mask(save(tmp_path / "m.nii", mask * 2), scan, kidney)

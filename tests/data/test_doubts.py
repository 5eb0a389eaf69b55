"""What would train or score wrongly is a problem of the check, which says how to settle it."""

import json
import shutil

import numpy as np
import pytest
from labelling import checked
from PIL import Image

from dgseg import InputError, Task
from dgseg.data.check import check_cases
from dgseg.data.split import find_cases
from dgseg.images.own_masks import stamp_mask
from dgseg.images.reading import read_scan
from dgseg.images.writing import encode_mask
from support import SAMPLE_DATA, eye, needs_sample_data, phantom, place, save

ZONES = Task(name="zones", labels={"pz": 1, "tz": 2})


def write_case(stem, seed, relabel=lambda gland: gland):
    image, gland = phantom(seed)
    save(stem.with_name(f"{stem.name}_seg.nii"), relabel(gland))
    return save(stem.with_suffix(".nii"), image)


def with_zones(gland):
    return gland * np.uint8(1 + (np.arange(len(gland)) > gland.nonzero()[0].mean()))[:, None, None]


def write_eye(stem, seed, values=(0, 1, 2)):
    photo, mask = eye(seed)
    photo.save(place(stem.with_suffix(".png")))
    Image.fromarray(np.uint8(values)[mask]).save(stem.with_name(f"{stem.name}_mask.png"))


@pytest.mark.parametrize("is_nested", [True, False])
def test_swapped_classes(tmp_path, fundus, is_nested):
    task = fundus if is_nested else Task(name="rings", kind="photo", labels={"rim": 1, "cup": 2})
    write_eye(tmp_path / "swapped", 0, (0, 2, 1))
    for seed in range(1, 1 if is_nested else 4):
        write_eye(tmp_path / f"eye{seed}", seed)
    with pytest.raises(InputError, match=r"1 problem:\n.*swapped_mask\.png: its cup surrounds its rim.*may_surround"):
        checked(tmp_path, task)
    (tmp_path / "dgseg.yaml").write_text("may_surround: cup")
    checked(tmp_path, task)


def test_a_site_that_lacks_a_class(tmp_path):
    for seed in range(2):
        write_case(tmp_path / f"A/p{seed}", seed, with_zones)
    write_case(tmp_path / "B/p2", 2)
    with pytest.raises(InputError, match=r"site B has no tz at all.*absent: \[tz\]"):
        checked(tmp_path, ZONES)
    (tmp_path / "B/dgseg.yaml").write_text("absent: [tz]")
    checked(tmp_path, ZONES)
    checked(tmp_path / "B", ZONES)
    (tmp_path / "B/dgseg.yaml").write_text("abscent: [tz]")
    with pytest.raises(InputError, match=r"dgseg\.yaml: .*Did you mean 'absent'"):
        checked(tmp_path, ZONES)


def test_a_rare_class_may_miss_a_small_site(tmp_path):
    write_case(tmp_path / "A/p0", 0, with_zones)
    for seed, name in enumerate(("A/p1", "A/p2", "B/p3"), start=1):
        write_case(tmp_path / name, seed)
    checked(tmp_path, ZONES)


def test_altered_copies_are_the_same_image(tmp_path, prostate):
    image, gland = phantom(0)
    write_case(tmp_path / "A/p0", 0)
    write_case(tmp_path / "A/p1", 1)
    assert all(finding.likeness for finding in check_cases(find_cases(tmp_path, prostate), prostate))
    for name, copy in {"scaled": image / image.std(), "shorter": image[..., :-1]}.items():
        save(tmp_path / f"B/{name}.nii", copy.astype(np.float32))
        save(tmp_path / f"B/{name}_seg.nii", gland[..., : copy.shape[2]])
    (tmp_path / "dgseg.yaml").write_text("look_alikes: true")
    with pytest.raises(InputError, match=r"2 problems:\n.*p0\.nii and .*scaled.*\n.*p0\.nii and .*shorter.*same image"):
        checked(tmp_path, prostate)
    # Within one site, the declaration lets them stand.
    checked(tmp_path / "B", prostate)


def test_within_a_site_a_copy_is_refused_and_a_second_take_is_pointed_out(tmp_path, prostate):
    image, gland = phantom(0)
    write_case(tmp_path / "first", 0)
    save(tmp_path / "second_seg.nii", np.roll(gland, 2, axis=0))
    save(tmp_path / "second.nii", np.roll(image, 2, axis=0))
    assert "one subject twice, which flatters a score if the split parts them: first and" in checked(tmp_path, prostate)
    save(tmp_path / "second.nii", image / 7)
    with pytest.raises(InputError, match=r"same image.*look_alikes"):
        checked(tmp_path, prostate)


def test_an_unedited_prediction_is_not_the_truth_unless_a_person_submitted_it(tmp_path, prostate):
    image, gland = phantom()
    scan, predicted = read_scan(save(tmp_path / "a.nii", image)), tmp_path / "a_gt.nii.gz"
    predicted.write_bytes(stamp_mask(encode_mask(gland, scan)))
    with pytest.raises(InputError, match=r"a_gt\.nii\.gz: dgseg predicted this mask"):
        checked(tmp_path, prostate)
    for truth in (tmp_path / "labels/final/a.nii.gz", tmp_path / "a_seg.nii.gz"):
        shutil.copy(predicted, place(truth)) if "final" in truth.parts else save(truth, gland)
        assert find_cases(tmp_path, prostate)[0].label == truth
        checked(tmp_path, prostate)
        truth.unlink()


def test_slices_out_of_order_are_refused_and_a_sagittal_scan_is_not(tmp_path, prostate):
    image, gland = phantom()
    sagittal = np.array([[0, 0, 3, 0], [1.4, 0, 0, 0], [0, 1.4, 0, 0], [0, 0, 0, 1]])
    save(tmp_path / "a.nii", image, sagittal), save(tmp_path / "a_seg.nii", gland, sagittal)
    checked(tmp_path, prostate)
    save(tmp_path / "a.nii", image.repeat(2, axis=2)), save(tmp_path / "a_seg.nii", gland.repeat(2, axis=2))
    with pytest.raises(InputError, match=r"a\.nii: .*slice"):
        checked(tmp_path, prostate)
    (tmp_path / "dgseg.yaml").write_text("images_are_right: true")
    checked(tmp_path, prostate)


@pytest.fixture
def nnunet(tmp_path):
    image, gland = phantom()
    save(tmp_path / "imagesTr/p0_0000.nii", image)
    save(tmp_path / "labelsTr/p0.nii", with_zones(gland))
    return tmp_path


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"background": 0, "prostate": 1, "ignore": 2}, "`ignore` label"),
        ({"0": "background", "1": "prostate", "2": "rectum"}, "calls the value 2 'rectum'"),
    ],
)
def test_a_dataset_json_that_contradicts_the_task(nnunet, prostate, labels, message):
    (nnunet / "dataset.json").write_text(json.dumps({"labels": labels}))
    with pytest.raises(InputError, match=message):
        checked(nnunet, prostate)


def test_a_dataset_json_with_other_names_is_pointed_out_and_channels_are_refused(nnunet, prostate):
    (nnunet / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "outer": 1, "inner": 2}}))
    assert "calls the value 1 'outer', which the prostate task reads as prostate" in checked(nnunet, prostate)
    save(nnunet / "imagesTr/p0_0001.nii", phantom(1)[0])
    with pytest.raises(InputError, match=r"1 problem:\n.*further channels, such as p0_0001\.nii"):
        checked(nnunet, prostate)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"miror": True}, "Did you mean 'mirror'"),
        ({"other_names": {"pzz": "outer"}}, "Did you mean 'pz'"),
        ({"other_names": {"pz": "zone", "tz": "Zone"}}, "to two labels"),
        ({"volume_ml": 8}, "two numbers"),
        ({"volume_ml": [400, 8]}, "low limit first"),
    ],
)
def test_a_task_made_in_python_gives_plain_errors(fields, message):
    with pytest.raises(InputError, match=message):
        Task(name="zones", labels={"pz": 1, "tz": 2}, **fields)


@needs_sample_data
def test_real_photographs_raise_no_false_alarm(fundus):
    assert "30 cases" in checked(SAMPLE_DATA / "fundus-whole", fundus)

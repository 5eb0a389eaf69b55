"""Each image under the given folders is one input, or the label of one."""

import io
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pydicom
import pytest
from batch_support import in_own_process, noise, obey_permissions, outline, predict, small_scans, statuses
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom.data import get_testdata_file

from dgseg.batch.discovery import find_inputs
from dgseg.batch.lookalikes import appearance
from dgseg.errors import InputError
from dgseg.images.reading import files_of
from support import SAMPLE_DATA, cases, eye, needs_sample_data, phantom, place, save, write_series


def verdicts(paths):
    return {item.name: "failed" if item.fault else "skipped" if item.skip else "scan" for item in find_inputs(paths)}


def test_scans_with_unlucky_names_are_told_from_labels_by_their_voxels(tmp_path):
    image, mask = phantom()
    scans = ["p1/t2.nii.gz", "p2/t2_GT.nii.gz", "p3/mask.nii.gz", "p4/t2.nii.bz2", "p5/t2.nii", "labels/t2_0.nii"]
    for name in scans:
        save(tmp_path / name, image)
    (tmp_path / "p5" / "run.json").write_text('{"scanner": "export log"}')
    atlas = (np.indices(mask.shape) // 12).sum(axis=0) * 7 % 50 * (mask > 0)
    for name, label in {"p1/t2_GT.nii": mask, "p1/mask.nii.gz": mask, "labels/t2.nii": atlas.astype("f")}.items():
        save(tmp_path / name, label)
    save(tmp_path / "p1/t2_probability.nii", image / image.max())
    save(tmp_path / "p6/t2_mask.nii", image * mask)
    save(tmp_path / "p7/mask.nii", mask)
    (tmp_path / "p1/t2_seg.nii").write_text("spoiled")
    with_a_reason = ["p1/t2_probability.nii", "p1/t2_seg.nii", "p7/mask.nii"]
    found = verdicts(tmp_path)
    assert found.pop("p6/t2_mask.nii", "skipped") == "skipped"
    assert found == dict.fromkeys(scans, "scan") | dict.fromkeys(with_a_reason, "skipped")


def test_a_photograph_is_told_from_a_mask_even_in_jpeg(tmp_path):
    photo, mask = eye(0)
    photo.save(tmp_path / "left_GT.jpg")
    Image.fromarray(mask * 127).save(tmp_path / "left_GT_mask.jpg")
    found = verdicts(tmp_path)
    assert found.pop("left_GT.jpg") == "scan"
    assert "scan" not in found.values()


@needs_sample_data
def test_real_scans_and_labels_look_like_what_they_are():
    for pattern, expected in [("prostate/UCL/*[0-9].nii.gz", "scan"), ("prostate/UCL/*ation.nii.gz", "label")]:
        assert {appearance(file) for file in SAMPLE_DATA.glob(pattern)} == {expected}


def test_a_closed_folder_or_file_is_a_row_until_it_opens(tmp_path):
    scans, out = small_scans(tmp_path / "in", "a.nii", "b.nii", "closed/c.nii", "unenterable/d.nii"), tmp_path / "out"
    (scans / "lost+found").mkdir(0)
    modes = {"b.nii": 0, "closed": 0, "unenterable": 0o444}
    for name, mode in modes.items():
        (scans / name).chmod(mode)
    assert "1 ok, 0 to review, 3 failed" in in_own_process(obey_permissions, lambda: predict(scans, out))
    assert all("get permission" in cases(out)[name]["message"] for name in modes)
    for name in modes:
        (scans / name).chmod(0o755)
    predict(scans, out)
    assert statuses(out) == dict.fromkeys(["a.nii", "b.nii", "closed/c.nii", "unenterable/d.nii"], "ok")


def test_broken_links_and_pipes_are_rows(tmp_path):
    small_scans(tmp_path, "a.nii")
    for name, target in {"b.nii": "gone.nii", "drive": "gone", "loop": "loop", "notes.txt": "gone.txt"}.items():
        (tmp_path / name).symlink_to(target)
    os.mkfifo(tmp_path / "pipe.nii")
    failed = dict.fromkeys(["b.nii", "drive", "loop", "pipe.nii"], "failed")
    assert verdicts(tmp_path) == {"a.nii": "scan", "notes.txt": "skipped", **failed}


def test_a_folder_with_someones_weights_is_no_model(tmp_path):
    place(small_scans(tmp_path, "a.nii") / "models" / "model.pt").write_text("weights")
    assert verdicts(tmp_path) == {"a.nii": "scan"}


def test_one_slice_is_refused_but_the_files_of_a_series_with_an_index_are_not(tmp_path):
    series = write_series(tmp_path / "t2", noise(0))
    (series / "DICOMDIR").write_text("an index")
    with pytest.raises(InputError, match="one DICOM slice"):
        find_inputs(series / "IM0")
    assert verdicts(list(series.iterdir())) == {"DICOMDIR": "skipped", "t2": "scan"}


def test_a_dicom_file_that_is_a_case_may_lie_beside_its_converted_copy(tmp_path):
    picture = tmp_path / "eye.dcm"
    shutil.copy(get_testdata_file("SC_rgb_small_odd.dcm"), picture)
    stored = pydicom.dcmread(picture)
    stored.Modality, stored.SOPClassUID = "OP", pydicom.uid.OphthalmicPhotography8BitImageStorage
    stored.save_as(picture)
    assert [item.mask_name for item in find_inputs(picture)] == ["eye_seg.png"]
    eye(0)[0].save(tmp_path / "eye.png")
    assert [item.mask_name for item in find_inputs(tmp_path)] == ["eye.dcm_seg.png", "eye_seg.png"]


def _png(picture):
    content = io.BytesIO()
    picture.save(content, "PNG")
    return content.getvalue()


PHOTO, PHOTO_MASK = _png(eye(0)[0]), _png(Image.fromarray(eye(0)[1]))
FOLDERS = st.lists(st.sampled_from(["p1", "site #2", "labels", "masks", "a.nii", "Ü"]), max_size=3)
ENDINGS = st.sampled_from(["", "_seg", "_GT", "-mask", ".label", "_uncertainty"])
KINDS = st.sampled_from(["volume", "photo", "series", "volume label", "photo label", "damaged", "link", "text"])


@given(st.lists(st.tuples(FOLDERS, ENDINGS, KINDS, st.booleans()), min_size=1, max_size=8), st.booleans())
def test_every_image_is_in_one_input_or_is_the_label_of_one(tmp_path_factory, entries, name_subfolders_too):
    root = tmp_path_factory.mktemp("tree")
    images, labels = [save(root / "first.nii", noise(0))], {}
    for number, (folders, ending, kind, has_linked_twin) in enumerate(entries):
        folder, name = root.joinpath(*folders), f"case{number}{ending}"
        path = place(folder / f"{name}.{'png' if kind.startswith('photo') else 'nii.gz'}")
        if kind == "series":
            images += write_series(folder / name, noise(number)).iterdir()
        elif kind == "text":
            (folder / f"{name}.txt").write_text("notes")
        elif kind == "link":
            path.symlink_to("nowhere")
        elif kind.startswith("volume"):
            save(path, outline() if kind.endswith("label") else noise(number))
        else:
            path.write_bytes({"photo": PHOTO, "photo label": PHOTO_MASK, "damaged": b"spoiled"}[kind])
        if kind.endswith("label") and ending:
            labels[path] = save(root / "scans" / f"case{number}.nii", noise(number))
            images.append(labels[path])
        elif kind not in ("series", "text"):
            images.append(path)
        if has_linked_twin:
            (root / f"link{number}").symlink_to(folder)

    subfolders = [path for path in root.iterdir() if path.is_dir()] if name_subfolders_too else []
    inputs = find_inputs([*subfolders, root])
    found = Counter(Path(file.parent.resolve(), file.name) for item in inputs for file in files_of(item.source))
    assert found == Counter(images)
    assert len({item.name for item in inputs}) == len(inputs)
    assert all(item.may_be_segmented for item in inputs if item.path in labels.values())

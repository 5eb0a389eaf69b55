"""What a user wrote stays, and a damaged or closed output folder loses nothing."""

import json
import shutil

import pytest
from batch_support import (
    ThresholdModel,
    in_own_process,
    masks,
    noise,
    obey_permissions,
    outline,
    predict,
    predict_error,
    small_scans,
    statuses,
)

from dgseg.images.own_masks import is_unedited_own_mask
from support import cases, place, save, write_series

BOTH_OK = {"a.nii": "ok", "b.nii": "ok"}


@pytest.fixture
def scans(tmp_path):
    return small_scans(tmp_path / "in", "a.nii", "b.nii")


@pytest.fixture
def out(scans, tmp_path):
    predict(scans, tmp_path / "out")
    return tmp_path / "out"


def visible_files(out):
    return {path.name: path.read_bytes() for path in out.glob("[!.]*")}


@pytest.mark.parametrize("name", ["cases.csv", "report.html"])
def test_an_edited_listing_is_kept_each_time(scans, out, name):
    for text in ("notes", "notes"):
        (out / name).write_text(text)
        predict(scans, out)
        (aside,) = (path for path in out.glob("*.edited-*") if path.read_text() == text)
        aside.write_text("more notes")
    predict(scans, out, probabilities=True)
    assert [path.read_text() for path in out.glob("*.edited-*")] == ["more notes"] * 2
    assert "a.nii" in (out / name).read_text()


def test_a_users_own_table_after_a_stopped_run_is_kept(scans, tmp_path):
    (tmp_path / "out" / ".dgseg").mkdir(parents=True)
    (tmp_path / "out" / "cases.csv").write_text("mine")
    predict(scans, tmp_path / "out")
    assert [path.read_text() for path in (tmp_path / "out").glob("cases.edited-*.csv")] == ["mine"]


ODD = [b"", b"[]", b"{}", b"null", b"\xff\xfe\0", b'{"format_version": 1}', b'{"format_version": 2, "row": 3}']


@pytest.mark.parametrize("content", ODD)
def test_damaged_state_is_made_again_and_spares_an_edited_mask(scans, out, content):
    before = visible_files(out)
    edited = save(out / "a_seg.nii.gz", outline()).read_bytes()
    for file in [*(out / ".dgseg").glob("[!.]*"), out / ".dgseg" / "notes.json"]:
        file.write_bytes(content)
    model = ThresholdModel()
    for _ in range(2):
        predict(scans, out, model)
    assert (statuses(out), model.calls) == (BOTH_OK, 2)
    assert "kept as edited" in cases(out)["a.nii"]["message"]
    assert (out / "a_seg.nii.gz").read_bytes() == edited
    assert (out / "b_seg.nii.gz").read_bytes() == before["b_seg.nii.gz"]


def test_without_its_record_an_edited_mask_does_not_pass_for_another_models(scans, out):
    save(out / "a_seg.nii.gz", outline())
    for file in (out / ".dgseg").glob("*.json"):
        file.unlink()
    predict_error(scans, out, ThresholdModel(600))
    assert statuses(out) == {"a.nii": "failed", "b.nii": "ok"}


@pytest.mark.parametrize("spoil", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[:900])])
def test_a_missing_picture_is_named_and_then_made_again(scans, out, spoil):
    page = (out / "report.html").read_text()
    for picture in (out / ".dgseg").glob("*.jpg"):
        spoil(picture)
    predict(scans / "a.nii", out)
    assert (out / "report.html").read_text().count("Its picture is missing") == 1
    predict(scans, out)
    assert (out / "report.html").read_text() == page


def test_the_records_of_a_later_release_are_left_alone(scans, out):
    record = next((out / ".dgseg").glob("*.json"))
    record.write_text(json.dumps({**json.loads(record.read_text()), "format_version": 3}))
    assert "upgrade" in predict_error(scans, out)
    assert json.loads(record.read_text())["format_version"] == 3


def test_an_edited_mask_fails_another_model_and_costs_no_file(scans, out):
    save(out / "a_seg.nii.gz", outline())
    before = visible_files(out)
    predict_error(scans / "a.nii", out, ThresholdModel(600))
    assert "move it away" in cases(out)["a.nii"]["message"]
    assert all(visible_files(out)[name] == before[name] for name in before if name.startswith("a_"))
    predict(scans, out, probabilities=True)
    assert statuses(out) == BOTH_OK
    assert (out / "a_seg.nii.gz").read_bytes() == before["a_seg.nii.gz"]


@pytest.mark.parametrize("partial", [".a_seg.nii.gz.partial", ".dgseg/.cases.csv.draft.partial"])
def test_a_full_disk_is_one_line_and_loses_nothing(scans, out, partial):
    before = visible_files(out)
    (out / partial).symlink_to("/dev/full")
    message = predict_error(scans, out, ThresholdModel(600))
    assert "No space left on device" in message
    assert "\n" not in message
    assert visible_files(out).keys() == before.keys()
    assert (out / "cases.csv").read_bytes() == before["cases.csv"]
    predict(scans, out, ThresholdModel(600))
    assert statuses(out) == BOTH_OK
    assert visible_files(out).keys() == before.keys()


@pytest.mark.parametrize("inside", [".", "new"])
def test_a_read_only_folder_is_one_line(scans, out, inside):
    before = visible_files(out)
    for path in (out, *out.rglob("*")):
        path.chmod(0o555)
    message = in_own_process(obey_permissions, lambda: predict(scans, out / inside, ThresholdModel(600)))
    assert "cannot be written: Permission denied" in message
    assert visible_files(out) == before


def test_a_locked_table_is_one_line_and_the_masks_are_written(scans, out):
    """Windows refuses even to read a table that Excel has locked."""
    small_scans(scans, "c.nii", first_seed=2)
    (out / "cases.csv").chmod(0)
    message = in_own_process(obey_permissions, lambda: predict(scans, out))
    assert "cases.csv cannot be written: Permission denied. Close it" in message
    (out / "cases.csv").chmod(0o644)
    model = ThresholdModel()
    predict(scans, out, model)
    assert (len(cases(out)), len(masks(out)), model.calls) == (3, 3, 0)
    assert not list(out.glob("*.edited-*"))


def test_an_output_that_cannot_be_written_fails_alone(scans, out):
    small_scans(scans, "sub/c.nii", "x" * 250 + ".nii", "z.nii", first_seed=2)
    (out / "sub").write_text("a file in the place of a folder")
    assert "3 ok, 0 to review, 2 failed" in predict_error(scans, out)


def test_a_mask_does_not_depend_on_its_dicom_seg(tmp_path):
    series, out = write_series(tmp_path / "t2", noise(0)), tmp_path / "out"
    place(out / "t2_seg.dcm").write_text("someone else's")
    predict_error(series, out, dicom_seg=True)
    assert cases(out)["t2"]["message"].startswith("its mask is written, but not its DICOM SEG")
    assert masks(out) == {"t2_seg.nii.gz"}
    (out / "t2_seg.dcm").unlink()
    predict(series, out, dicom_seg=True)
    assert statuses(out) == {"t2": "ok"}
    for name in ("t2_seg.dcm", "t2_seg.nii.gz"):
        assert is_unedited_own_mask(shutil.copy(out / name, tmp_path / "renamed"))


def test_outputs_beside_the_scans_get_no_rows(tmp_path):
    write_series(tmp_path / "dicom", noise(0))
    small_scans(tmp_path, "a.nii", first_seed=1)
    for _ in range(2):
        predict(tmp_path, tmp_path, probabilities=True, dicom_seg=True)
    assert statuses(tmp_path) == {"a.nii": "ok", "dicom": "ok"}

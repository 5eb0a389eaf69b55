"""Each scan has one row, which stays until the scan is mended."""

import os
import shutil

import pytest
from batch_support import (
    ThresholdModel,
    masks,
    noise,
    outline,
    predict,
    predict_error,
    small_scans,
    statuses,
    summary_of,
)

from support import cases, eye, place, save, write_series


@pytest.fixture
def scans(tmp_path):
    return small_scans(tmp_path / "in", "a/t2.nii", "b/t2.nii")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def broken(scans, out):
    """A file that has failed in `out`."""
    (scans / "a" / "bad.nii").write_text("spoiled")
    assert "2 ok, 0 to review, 1 failed" in predict_error(scans, out)
    return scans / "a" / "bad.nii"


def test_failed_and_skipped_rows_outlast_a_later_command(scans, out, tmp_path, caplog):
    eye(0)[0].save(scans / "eye.png")
    (scans / "bad.nii").write_text("spoiled")
    predict_error(scans, out)
    before = cases(out)
    message = summary_of(caplog, save(tmp_path / "more.nii", noise(7)), out)
    assert (
        "3 ok, 0 to review, 1 failed, 1 skipped, counting 4 from earlier commands. Not mended yet: bad.nii" in message
    )
    assert before.items() < cases(out).items()
    assert "bad.nii" in (out / "report.html").read_text()


@pytest.mark.parametrize("given", [".", "a", "a/bad.nii"])
def test_a_mended_file_takes_over_its_row_from_any_folder(broken, scans, out, given):
    save(broken, noise(5))
    predict(scans / given, out)
    assert statuses(out) == dict.fromkeys(["a/bad.nii", "a/t2.nii", "b/t2.nii"], "ok")


def test_a_failed_file_that_is_deleted_loses_its_row(broken, scans, out):
    broken.unlink()
    predict(scans / "b", out)
    assert list(cases(out)) == ["a/t2.nii", "b/t2.nii"]


def test_a_failure_on_a_drive_that_is_away_keeps_its_row(broken, scans, out, tmp_path, caplog):
    scans.rename(tmp_path / "unplugged")
    assert "1 failed" in summary_of(caplog, save(tmp_path / "more.nii", noise(7)), out)


@pytest.mark.parametrize("mend", [os.remove, lambda file: save(file, noise(5))])
def test_a_failure_is_followed_when_its_folder_moves(broken, scans, out, tmp_path, mend):
    mend(broken)
    save(scans / "b/t2.nii", noise(6))
    predict(scans.rename(tmp_path / "moved"), out)
    assert set(statuses(out).values()) == {"ok"}
    assert len(cases(out)) == len(list((tmp_path / "moved").rglob("*.nii")))


def test_another_scan_of_the_same_name_mends_nothing(out, tmp_path):
    bad = place(tmp_path / "first" / "t2.nii")
    bad.write_text("spoiled")
    predict_error(bad, out)
    predict(save(tmp_path / "second" / "t2.nii", noise(0)), out)
    assert statuses(out) == {str(bad): "failed", "t2.nii": "ok"}
    save(bad, noise(1))
    predict([bad.parent, tmp_path / "second"], out)
    assert statuses(out) == {"first/t2.nii": "ok", "second/t2.nii": "ok"}


def test_a_model_for_photographs_does_not_mend_a_failed_volume(broken, scans, out):
    before = cases(out)
    assert "1 failed" in predict_error(scans, out, ThresholdModel(kind="photo"))
    assert cases(out) == before


@pytest.mark.parametrize("order", [(".", "a"), ("a", "."), ("a/t2.nii", "a", ".", "a/t2.nii")], ids=str)
def test_a_scan_counts_once_from_any_folder_above_it(scans, out, order):
    save(scans / "t2.nii", noise(9))
    model = ThresholdModel()
    for given in order:
        predict(scans / given, out, model)
    assert list(cases(out)) == ["a/t2.nii", "b/t2.nii", "t2.nii"]
    assert masks(out) == {"a/t2_seg.nii.gz", "b/t2_seg.nii.gz", "t2_seg.nii.gz"}
    assert model.calls == 3


def test_a_scan_counts_once_through_links_and_after_a_move(scans, out, tmp_path):
    model = ThresholdModel()
    (scans / "0_latest").symlink_to(scans / "b")
    (scans / "a" / "up").symlink_to(scans)
    (tmp_path / "shortcut").symlink_to(scans / "a")
    place(tmp_path / "chosen" / "other_name.nii").symlink_to(scans / "b" / "t2.nii")
    for given in (scans, tmp_path / "shortcut", tmp_path / "chosen", scans / "0_latest"):
        predict(given, out, model)
    predict(shutil.move(scans / "a", tmp_path / "archived"), out, model)
    assert statuses(out) == {"a/t2.nii": "ok", "b/t2.nii": "ok"}
    assert model.calls == 2


def test_copies_and_links_under_names_of_their_own_are_cases(scans, out):
    shutil.copy(scans / "a/t2.nii", scans / "copy.nii")
    (scans / "link.nii").symlink_to(scans / "a/t2.nii")
    for _ in range(2):
        predict(scans, out)
        assert len(cases(out)) == len(masks(out)) == 4


def test_files_follow_a_renamed_scan_unless_they_were_edited(scans, out):
    predict(scans, out)
    edited = save(out / "b/t2_seg.nii.gz", outline()).read_bytes()
    (scans / "a").rename(scans / "x")
    (scans / "b").rename(scans / "y")
    predict(scans, out)
    assert statuses(out) == {"b/t2.nii": "ok", "x/t2.nii": "ok"}
    assert masks(out) == {"b/t2_seg.nii.gz", "x/t2_seg.nii.gz"}
    assert (out / "b/t2_seg.nii.gz").read_bytes() == edited


def test_a_series_counts_once_when_a_second_one_joins_its_folder(out, tmp_path):
    study = write_series(tmp_path / "in" / "study", noise(0), "a", 2)
    predict(tmp_path / "in", out)
    write_series(study, noise(1), "b", 3)
    predict(tmp_path / "in", out)
    assert masks(out) == {"study/series_2_seg.nii.gz", "study/series_3_seg.nii.gz"}
    assert len(cases(out)) == 2


def test_a_later_scan_cannot_replace_the_mask_of_one_with_another_suffix(out, tmp_path):
    predict(save(tmp_path / "c.nii", noise(0)), out)
    mask = (out / "c_seg.nii.gz").read_bytes()
    predict_error(save(tmp_path / "c.nii.gz", noise(1)), out)
    assert "would replace that of c.nii" in cases(out)["c.nii.gz"]["message"]
    assert (out / "c_seg.nii.gz").read_bytes() == mask


def test_a_row_outlasts_its_files_and_says_so(scans, out):
    predict(scans, out)
    shutil.rmtree(out / "a")
    predict(scans / "b", out)
    assert "no longer in the folder" in cases(out)["a/t2.nii"]["message"]
    predict(scans, out)
    assert cases(out)["a/t2.nii"]["message"] == ""


def test_a_name_that_is_not_utf_8_keeps_its_row(out, tmp_path):
    model = ThresholdModel()
    scan = save(tmp_path / "in" / os.fsdecode(b"m\xfcller.nii"), noise(0))
    for _ in range(2):
        predict(scan, out, model)
    assert (list(statuses(out).values()), model.calls) == (["ok"], 1)


@pytest.fixture
def study(tmp_path):
    write_series(tmp_path / "study", noise(0), "a", 2, SeriesDescription="t2_tra")
    write_series(tmp_path / "study", noise(1), "b", 5, SeriesDescription="t1_tra", EchoTime=9, RepetitionTime=600)
    return write_series(tmp_path / "study", noise(2), "c", 7, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])


@pytest.mark.parametrize(("name", "case"), [("5", "series_5"), ("T1_TRA", "series_5"), ("series_7", "series_7")])
def test_a_named_series_is_segmented_and_the_others_are_skipped(study, out, name, case):
    predict(study, out, series=[name])
    assert statuses(out) == {**dict.fromkeys(["series_2", "series_5", "series_7"], "skipped"), case: "ok"}
    predict(study, out)
    assert {name for name, status in statuses(out).items() if status == "ok"} == {"series_2", case}


def test_a_name_of_no_series_lists_the_series(study, out):
    assert "2 (t2_tra), 5 (t1_tra), 7." in predict_error(study, out, series=["2", "t2_sag"])
    assert not out.exists()

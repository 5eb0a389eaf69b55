import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from support import BRIEF, cases, dgseg, dgseg_error, eye, overlap, phantom, python, save, voxels, write_series


@pytest.fixture
def scans(tmp_path):
    for seed in range(3):
        save(tmp_path / "scans" / f"{seed}.nii.gz", phantom(seed)[0])
    return tmp_path / "scans"


@pytest.fixture(scope="module")
def weak_run(sites, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weak")
    dgseg("train", sites / "site_b", "-o", folder, *BRIEF)
    return folder


def written_at(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("*_seg.nii.gz")}


def redone(out, *command):
    before = written_at(out)
    dgseg("predict", *command, "-o", out)
    return {name[0] for name, moment in written_at(out).items() if before.get(name) != moment}


def test_a_repeat_does_only_what_is_missing_or_changed(scans, run, weak_run, tmp_path):
    out = tmp_path / "out"
    assert redone(out, scans, "--model", run) == {"0", "1", "2"}
    table = (out / "cases.csv").read_bytes()
    assert redone(out, scans, "--model", run) == set()
    assert (out / "cases.csv").read_bytes() == table
    save(scans / "1.nii.gz", phantom(8)[0])
    (out / "2_uncertainty.nii.gz").unlink()
    assert redone(out, scans, "--model", run) == {"1", "2"}
    assert redone(out, scans, "--model", run, "--passes", 2) == {"0", "1", "2"}
    assert redone(out, scans, "--model", weak_run, "--passes", 2) == {"0", "1", "2"}


def test_a_scan_gives_the_same_bytes_alone_in_a_batch_and_through_monai(scans, run, tmp_path):
    dgseg("predict", scans / "2.nii.gz", "-o", tmp_path / "alone", "--model", run)
    bundle_run = ("-m", "monai.bundle", "run", "inference", "--dataset_dir", scans, "--output_dir")
    # From the repository's folder, whose own models/ must not be taken for the run's.
    python(*bundle_run, tmp_path / "own", "--config_file", run / "configs" / "inference.yaml")
    python(*bundle_run, tmp_path / "named", "--config_file", "configs/inference.yaml", "--model", run)
    for name in ("2_seg.nii.gz", "2_uncertainty.nii.gz"):
        assert len({(tmp_path / folder / name).read_bytes() for folder in ("alone", "own", "named")}) == 1


def test_after_a_kill_every_file_is_whole_and_the_rest_is_done(scans, run, tmp_path):
    for number in range(3, 25):
        shutil.copy(scans / "0.nii.gz", scans / f"{number}.nii.gz")
    out = tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "dgseg", "predict", scans, "-o", out, "--model", run]) as process:
        while len(written_at(out)) < 3:
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    before = written_at(out)
    assert len(before) < 25
    assert all(voxels(path).any() for path in out.glob("[!.]*.nii.gz"))
    dgseg("predict", scans, "-o", out, "--model", run)
    assert len(cases(out)) == len(written_at(out)) == 25
    assert len(before.items() & written_at(out).items()) >= len(before) - 1


def test_writing_beside_the_scans_spares_inputs_labels_and_edits(scans, run, weak_run):
    label = save(scans / "0_seg.nii.gz", phantom(0)[1]).read_bytes()
    assert "1 failed" in dgseg_error("predict", scans, "-o", scans, "--model", run)
    edited = save(scans / "1_seg.nii.gz", phantom(1)[1]).read_bytes()
    assert "2 failed" in dgseg_error("predict", scans, "-o", scans, "--model", weak_run)
    assert list(cases(scans)) == ["0.nii.gz", "1.nii.gz", "2.nii.gz"]
    assert ((scans / "0_seg.nii.gz").read_bytes(), (scans / "1_seg.nii.gz").read_bytes()) == (label, edited)


def test_a_scan_that_now_fails_leaves_no_stale_mask(scans, run, tmp_path):
    dgseg("predict", scans, "-o", tmp_path / "out", "--model", run)
    (scans / "1.nii.gz").write_bytes(b"spoiled")
    dgseg_error("predict", scans, "-o", tmp_path / "out", "--model", run)
    assert written_at(tmp_path / "out").keys() == {"0_seg.nii.gz", "2_seg.nii.gz"}


def test_clashing_outputs_are_refused_before_any_work(scans, run, tmp_path):
    save(scans / "1.nii", phantom()[0])
    assert "1.nii and 1.nii.gz" in dgseg_error("predict", scans, "-o", tmp_path / "out", "--model", run)
    assert not (tmp_path / "out").exists()


def test_a_later_command_adds_to_a_folder_but_cannot_take_another_scans_name(scans, run, tmp_path):
    for name in ("0", "1"):
        dgseg("predict", scans / f"{name}.nii.gz", "-o", tmp_path / "out", "--model", run)
    assert list(cases(tmp_path / "out")) == ["0.nii.gz", "1.nii.gz"]
    other = save(tmp_path / "other" / "0.nii.gz", phantom()[0])
    assert "holds the result of" in dgseg_error("predict", other, "-o", tmp_path / "out", "--model", run)


def test_nothing_to_segment_is_an_error(run, photo_run, scans, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "Looked for NIfTI" in dgseg_error("predict", tmp_path / "empty", "-o", tmp_path / "a", "--model", run)
    assert "takes photos" in dgseg_error("predict", scans, "-o", tmp_path / "b", "--model", photo_run)


def test_a_series_replaced_by_one_that_is_skipped_loses_its_mask(run, tmp_path):
    command = ("predict", tmp_path / "in", "-o", tmp_path / "out", "--model", run)
    for name in "ab":
        write_series(tmp_path / "in" / name, phantom()[0])
    dgseg(*command)
    write_series(tmp_path / "in" / "b", phantom()[0], directions=(0, 1, 0, 0, 0, -1))
    dgseg(*command)
    assert cases(tmp_path / "out")["b"]["status"] == "skipped"
    assert [path.name for path in (tmp_path / "out").glob("*_seg.nii.gz")] == ["a_seg.nii.gz"]


def test_a_second_model_in_front_of_the_inputs_is_not_taken_for_images(run, photo_run, scans, tmp_path):
    assert "Repeat --model" in dgseg_error("predict", "--model", run, photo_run, scans, "-o", tmp_path)


def test_an_ensemble_averages_and_its_disagreement_lowers_the_confidence(scans, run, weak_run, photo_run, tmp_path):
    models = {"a": [run], "b": [weak_run], "both": [run, weak_run]}
    for name, members in models.items():
        dgseg("predict", scans / "0.nii.gz", "-o", tmp_path / name, "--probabilities", "--model", *members)
    a, b, both = (voxels(tmp_path / name / "0_probability_prostate.nii.gz") for name in models)
    np.testing.assert_allclose(both, (a + b) / 2, atol=0.003)
    agreement = overlap(*(voxels(tmp_path / name / "0_seg.nii.gz") for name in "ab"))
    assert float(cases(tmp_path / "both")["0.nii.gz"]["confidence"]) <= agreement + 1e-5
    assert "different things" in dgseg_error("predict", scans, "-o", tmp_path / "c", "--model", run, photo_run)


def test_names_stay_text_and_the_least_confident_come_first(scans, run, tmp_path):
    save(scans / "<img src=x onerror=a()>.nii", np.random.default_rng(0).random((60, 60, 9)))
    save(scans / "=1+1.nii", phantom()[0])
    dgseg("predict", scans, "-o", tmp_path / "out", "--model", run)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "'=1+1.nii" in cases(tmp_path / "out")
    assert "<img src=x" not in page
    assert page.split("<h2>")[1].startswith("&lt;img src=x")
    assert page.count('src="data:image/jpeg;base64,/9j/') == 5
    assert "patient images" in page
    assert "http:" not in page


def test_a_second_patient_cannot_take_a_name_when_the_first_is_dicom_or_has_moved(run, tmp_path):
    for seed, patient in enumerate("ab"):
        write_series(tmp_path / patient, phantom(seed)[0], "t2", 3)
        write_series(tmp_path / patient, phantom(seed)[0][..., :2], "dwi", 4, ScanningSequence="EP")
    dgseg("predict", tmp_path / "a", "-o", tmp_path / "out", "--model", run)
    (tmp_path / "a").rename(tmp_path / "archive")
    assert "holds the result of" in dgseg_error("predict", tmp_path / "b", "-o", tmp_path / "out", "--model", run)
    assert redone(tmp_path / "out", tmp_path / "archive", "--model", run) == set()


def test_each_kind_gets_its_shipped_model_and_the_result_it_would_get_alone(scans, tmp_path):
    eye(0)[0].save(scans / "0a.png")
    dgseg("predict", scans / "0.nii.gz", scans / "0a.png", "-o", tmp_path / "mixed")
    for name, output in (("0.nii.gz", "0_uncertainty.nii.gz"), ("0a.png", "0a_uncertainty.png")):
        dgseg("predict", scans / name, "-o", tmp_path / "alone")
        assert (tmp_path / "mixed" / output).read_bytes() == (tmp_path / "alone" / output).read_bytes()


def test_a_scan_that_ends_inside_the_gland_is_flagged(run, tmp_path):
    dgseg("predict", save(tmp_path / "half.nii", phantom()[0][..., :10]), "-o", tmp_path / "out", "--model", run)
    assert "ends inside the organ" in cases(tmp_path / "out")["half.nii"]["message"]


def test_notes_in_the_table_and_masks_of_an_unchanged_input_survive_a_failed_repeat(run, tmp_path):
    series, out = write_series(tmp_path / "series", phantom()[0], FrameOfReferenceUID=None), tmp_path / "out"
    dgseg("predict", series, "-o", out, "--model", run)
    (out / "cases.csv").write_text("my notes")
    (out / "series_seg.dcm").write_text("someone else's")
    assert "1 failed" in dgseg_error("predict", series, "-o", out, "--model", run, "--dicom-seg")
    assert (out / "series_seg.nii.gz").exists()
    assert [path.read_text() for path in out.glob("cases.edited-*.csv")] == ["my notes"]


def test_a_second_model_for_the_other_kind_of_image_keeps_the_first_ones_rows(scans, run, photo_run, tmp_path):
    eye(0)[0].save(scans / "eye.png")
    dgseg("predict", scans, "-o", tmp_path / "out", "--model", run)
    first = cases(tmp_path / "out")
    dgseg("predict", "--model", photo_run, "--device", "cpu", scans, "-o", tmp_path / "out")
    second = cases(tmp_path / "out")
    assert first["eye.png"]["status"] == "skipped"
    assert float(second["eye.png"]["disc_area_px"]) > 0
    assert first["0.nii.gz"].items() <= second["0.nii.gz"].items()

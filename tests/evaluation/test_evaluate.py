import nibabel
import nrrd
import numpy as np
import pytest

from support import dgseg, dgseg_error, phantom, rows, save, voxels


def test_a_model_its_masks_and_its_run_give_one_score(run, sites, tmp_path, capsys):
    dgseg("predict", sites / "site_d", "-o", tmp_path / "masks", "--model", run)
    dgseg("evaluate", sites, "--site", "site_d", "--predictions", tmp_path / "masks", "-o", tmp_path / "a")
    dgseg("evaluate", sites, "--site", "site_d", "--model", run, "-o", tmp_path / "b")
    scores = [
        [(row["dice"], row["asd_mm"]) for row in rows(f / "metrics.csv")] for f in (run, tmp_path / "a", tmp_path / "b")
    ]
    assert scores[0] == scores[1] == scores[2]
    shown = capsys.readouterr().out
    assert "Protocol: strict" in shown
    assert "SEEN" not in shown


def test_a_site_that_the_model_saw_is_marked(run, sites, tmp_path, capsys):
    dgseg("evaluate", sites, "--site", "site_c", "--model", run, "--protocol", "literature", "-o", tmp_path)
    shown = capsys.readouterr().out
    assert "site_c (SEEN IN TRAINING)" in shown
    assert "Protocol: literature" in shown
    assert {(row["seen_in_training"], row["protocol"]) for row in rows(tmp_path / "metrics.csv")} == {
        ("1", "literature")
    }


def test_an_empty_prediction_is_counted_and_a_missing_one_is_an_error(sites, tmp_path, capsys):
    for number in range(3):
        label = nibabel.load(sites / "site_a" / f"case0{number}_segmentation.nii.gz")
        save(
            tmp_path / "site_a" / f"case0{number}.nii.gz",
            np.asarray(label.dataobj) * np.uint8(number > 0),
            label.affine,
        )
    dgseg("evaluate", sites, "--site", "site_a", "--predictions", tmp_path)
    cells = [cell.strip() for cell in capsys.readouterr().out.strip().splitlines()[-1].split("|")]
    assert cells[1:7] == ["site_a", "prostate", "3", "1", "0.6667", "0.00 and 1 infinite"]
    assert "site_b/case00: no mask" in dgseg_error("evaluate", sites, "--predictions", tmp_path)


def test_the_labels_cannot_pass_for_predictions(sites):
    assert "no mask" in dgseg_error("evaluate", sites, "--predictions", sites)


def test_a_runs_own_scores_are_not_overwritten(run, sites):
    assert "already holds" in dgseg_error("evaluate", sites, "--model", run, "-o", run)


def test_a_mask_counts_only_for_its_own_site_and_never_inverted(sites, tmp_path):
    for label in (sites / "site_a").glob("*_segmentation.nii.gz"):
        image = nibabel.load(label)
        save(tmp_path / "site_a" / label.name, 1 - np.asarray(image.dataobj), image.affine)
    assert "site_b/case00: no mask" in dgseg_error("evaluate", sites, "--site", "site_b", "--predictions", tmp_path)
    assert "reads inverted" in dgseg_error("evaluate", sites, "--site", "site_a", "--predictions", tmp_path)


def test_a_models_own_mask_is_no_truth_even_when_saved_again(run, tmp_path):
    dgseg("predict", save(tmp_path / "data" / "a.nii", phantom()[0]), "-o", tmp_path / "out", "--model", run)
    save(tmp_path / "data" / "a_seg.nii", voxels(tmp_path / "out" / "a_seg.nii.gz").astype(np.int16))
    assert "a_seg.nii: it equals this model's own mask" in dgseg_error("evaluate", tmp_path / "data", "--model", run)


@pytest.mark.parametrize("name", ["metrics.md", "examples.png"])
def test_a_users_own_file_in_the_output_folder_is_kept(run, sites, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert f"already holds {name}" in dgseg_error("evaluate", sites, "--model", run, "-o", tmp_path)


def test_a_segment_that_is_left_out_is_named_and_one_inside_the_organ_is_a_doubt(run, tmp_path, capsys):
    image, mask = phantom()
    save(tmp_path / "a.nii", image)
    centre = np.argwhere(mask).mean(axis=0).astype(int)
    for name, (x, y, z) in {"Rectum": (5, 5, 5), "Tumor": centre}.items():
        values = mask.copy()
        values[x - 3 : x + 3, y - 3 : y + 3, z] = 2
        header = {
            "space": "left-posterior-superior",
            "space directions": np.diag([1.4, 1.4, 3]),
            "space origin": [0] * 3,
        }
        header |= {
            "Segment0_Name": "Prostate",
            "Segment0_LabelValue": 1,
            "Segment1_Name": name,
            "Segment1_LabelValue": 2,
        }
        nrrd.write(str(tmp_path / "a.seg.nrrd"), values, header)
        if name == "Rectum":
            dgseg("evaluate", tmp_path, "--model", run)
            assert "Left out the segment 'Rectum'" in capsys.readouterr().out
    assert "'Tumor' lies within the prostate" in dgseg_error("evaluate", tmp_path, "--model", run)

import shutil

import nibabel
import numpy as np
import pytest

from dgseg.benchmark.grid import distinct_variants, read_grids
from dgseg.benchmark.records import read_records
from support import BRIEF, dgseg, dgseg_error, rows, save, voxels


@pytest.mark.parametrize(
    ("line", "message"), [("a: {seed: 3}", "Use --seeds"), ("a: {batchsize: 4}", "Did you mean 'batch_size'?")]
)
def test_an_option_that_would_not_apply_is_refused_before_any_training(sites, tmp_path, line, message):
    (tmp_path / "grid.yaml").write_text(line)
    assert message in dgseg_error("benchmark", sites, "-o", tmp_path, "--grid", tmp_path / "grid.yaml", "--dry-run")


def test_the_ready_made_grids_share_their_runs():
    assert len(distinct_variants(read_grids(["methods", "ablation", "beta", "momentum"]))) == 10 + 2 + 5 + 4


def test_a_dry_run_lists_the_runs_and_what_the_data_cannot_support(eyes, tmp_path, capsys):
    dgseg("benchmark", eyes, "-o", tmp_path / "b", "--task", "fundus", "--sites", "domain1", "--dry-run")
    shown = capsys.readouterr().out
    assert shown.count("to run") == 9
    assert "saml/Domain1-seed0: SAML needs at least 3 source sites" in shown
    assert not (tmp_path / "b").exists()


def test_a_variant_that_cannot_be_built_is_an_error_before_any_training(sites, tmp_path):
    (tmp_path / "grid.yaml").write_text("erm: {method: erm}\nno_passes: {mc_passes: 0}\n")
    message = dgseg_error("benchmark", sites, "-o", tmp_path / "b", "--grid", tmp_path / "grid.yaml", *BRIEF)
    assert "no_passes cannot be built: Monte Carlo dropout needs at least one pass" in message
    assert not (tmp_path / "b").exists()


def test_records_follow_the_content_of_the_data_and_not_its_place(sites, tmp_path, capsys):
    (tmp_path / "grid.yaml").write_text("erm: {method: erm}\n")
    options = ("-o", tmp_path / "b", "--grid", tmp_path / "grid.yaml", "--sites", "site_b", *BRIEF)
    dgseg("benchmark", sites, *options)
    moved = shutil.copytree(sites, tmp_path / "moved")
    dgseg("benchmark", moved, *options, "--dry-run")
    assert "erm/site_b-seed0: finished" in capsys.readouterr().out
    label = next(moved.glob("site_a/*_segmentation*"))
    save(label, np.roll(voxels(label), 1, axis=0), nibabel.load(label).affine)
    assert "other settings or cases" in dgseg_error("benchmark", moved, *options)


@pytest.fixture
def command(sites, tmp_path):
    (tmp_path / "grid.yaml").write_text("erm: {method: erm}\nbroken: {encoder_weights: missing.pt}\nours: {beta: 1}\n")
    return ("benchmark", sites, "-o", tmp_path / "b", "--grid", tmp_path / "grid.yaml", "--sites", "site_b", *BRIEF)


def test_a_failed_run_costs_no_other_and_tables_need_only_records(command, tmp_path, capsys):
    assert "broken/site_b-seed0: There are no weights" in dgseg_error(*command)
    assert [found.variant for found in read_records(tmp_path / "b")] == ["erm", "ours"]
    assert (tmp_path / "b" / "comparison.png").exists()
    capsys.readouterr()
    dgseg_error(*command)
    assert capsys.readouterr().out.count("finished") == 2
    assert "other settings" in dgseg_error(*command, "--batch_size", 3)
    assert "other settings" in dgseg_error(*command, "--epochs", 2, "--seeds", 1)

    shutil.copytree(tmp_path / "b" / "records", tmp_path / "alone" / "records")
    for protocol in ("strict", "literature"):
        dgseg("benchmark", "-o", tmp_path / "alone", "--protocol", protocol)
    scores = [float(row["dice"]) for row in rows(tmp_path / "b" / "runs" / "ours" / "site_b-seed0" / "metrics.csv")]
    table = rows(tmp_path / "alone" / "tables" / "strict_dice.csv")
    assert float(table[1]["site_b"]) == pytest.approx(100 * sum(scores) / 3, abs=0.01)
    assert len(list((tmp_path / "alone" / "tables").iterdir())) == 2 * 2 * 3


def test_a_job_runs_through_submitit_and_scores_every_case_that_it_withheld(command, tmp_path):
    (tmp_path / "grid.yaml").write_text("erm: {method: erm}\n")
    dgseg(*command, "--executor", "local", "--val_fraction", 0.34)
    run = tmp_path / "b" / "runs" / "erm" / "site_b-seed0"
    assert {row["site"] for row in rows(run / "metrics.csv")} == {"site_b"}
    assert {row["site"] for row in rows(run / "validation" / "metrics.csv")} == {"site_a", "site_c", "site_d"}
    assert len(read_records(tmp_path / "b")) == 1
    assert list((tmp_path / "b" / "logs").glob("*.out"))

import subprocess
import sys
import time

import pytest
import torch

from dgseg.system.files import sole_writer
from support import BRIEF, REPO, SMALL, dgseg, dgseg_error, python, same_weights, weights


def test_a_killed_run_continues_and_ends_as_an_unbroken_one(sites, tmp_path, capsys):
    options = (*SMALL, "--epochs", "3", "--steps_per_epoch", "25", "--checkpoint_steps", "7", "--val_interval", "1")
    command = ["train", str(sites / "site_b"), *options, "--val_fraction", "0.34", "-o"]
    checkpoint = tmp_path / "killed" / "checkpoint.pt"
    with subprocess.Popen([sys.executable, "-m", "dgseg", *command, checkpoint.parent]) as process:
        while not checkpoint.exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert 0 < torch.load(checkpoint, weights_only=True)["step"] < 75
    assert "has not finished" in dgseg_error("predict", sites, "-o", tmp_path / "out", "--model", checkpoint.parent)

    dgseg(*command, checkpoint.parent)
    assert "Continuing from step" in capsys.readouterr().out
    dgseg(*command, tmp_path / "unbroken")
    assert same_weights(weights(checkpoint.parent), weights(tmp_path / "unbroken"))


def test_a_finished_run_is_never_overwritten(sites, tmp_path, capsys):
    command = ("train", sites / "site_b", "-o", tmp_path, *BRIEF)
    dgseg(*command)
    written = (tmp_path / "models" / "model.pt").stat().st_mtime_ns
    dgseg(*command)
    assert "already trained" in capsys.readouterr().out
    assert "differs in: beta" in dgseg_error(*command, "--beta", 3)
    assert "differs in: the data" in dgseg_error("train", sites / "site_a", *command[2:])
    assert (tmp_path / "models" / "model.pt").stat().st_mtime_ns == written


def test_a_folder_that_is_no_run_is_refused(sites):
    assert "not a dgseg run" in dgseg_error("train", sites, "-o", REPO, *BRIEF)


def test_two_processes_cannot_share_a_run(sites, tmp_path):
    with sole_writer(tmp_path):
        assert "Another dgseg process" in dgseg_error("train", sites / "site_b", "-o", tmp_path, *BRIEF)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_state(sites, tmp_path):
    options = ("--learning_rate", 1e9, "--steps_per_epoch", 40, "--checkpoint_steps", 1)
    assert "not finite" in dgseg_error("train", sites / "site_b", "-o", tmp_path, *BRIEF, *options)
    kept = torch.load(tmp_path / "checkpoint.pt", weights_only=True)
    assert all(tensor.isfinite().all() for tensor in kept["method"].values())
    assert not (tmp_path / "models").exists()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (("--epoch", 5), "Did you mean 'epochs'?"),
        (("--train::handler", 5), "Did you mean 'train::handlers'?"),
        (("--network_def::dropuot", 0.2), "Did you mean 'dropout'?"),
        (("--use_uncertainty", "maybe"), "True or False"),
        (("--beta", "high"), "must be a number"),
        (("--learning_rate", "fast"), "must be a valid number"),
        (("--holdout", "ucl"), "site_a, site_b, site_c, site_d"),
        (("--recipe", "papr"), "Did you mean 'paper'?"),
        (("--epochs", 0), "greater than 0"),
        (("--train::dataloader::empty_wieght", 0.1), "Did you mean 'empty_weight'?"),
        (("--optimizer::weight_decy", 0.1), "Did you mean 'weight_decay'?"),
        (("--frozen_layers", "['encoder.convl']"), "Did you mean 'encoder.conv1'?"),
        (("--seed", -1), "0 or more"),
        (("--batch_size", 2.5), "a whole number"),
        (("--network_def::out_channels", 3), "this task needs 1"),
        (("--device", "cuda"), "There is no device cuda"),
    ],
)
def test_a_wrong_option_stops_before_any_work(sites, tmp_path, option, message):
    assert message in dgseg_error("train", sites, "-o", tmp_path / "run", *BRIEF, *option)
    assert not (tmp_path / "run").exists()


def test_numbers_with_an_exponent_in_a_yaml_file_are_numbers(sites, tmp_path):
    (tmp_path / "recipe.yaml").write_text("mix_alpha: 1e-1\nbeta: 2E0\n")
    dgseg("train", sites / "site_b", "-o", tmp_path / "run", "--recipe", tmp_path / "recipe.yaml", *BRIEF)
    stored = (tmp_path / "run" / "configs" / "train.yaml").read_text()
    assert "mix_alpha: 0.1\n" in stored
    assert "beta: 2.0\n" in stored


def test_frozen_layers_must_be_a_list(sites, tmp_path):
    assert "must be a valid list" in dgseg_error("train", sites, "-o", tmp_path, *BRIEF, "--frozen_layers", "encoder")


def test_monais_command_line_refuses_a_misspelt_option_too():
    done = python("-m", "monai.bundle", "run", "--config_file", "configs/train.yaml", "--epoch", 5, check=False)
    assert done.returncode == 1
    assert done.stderr.strip().endswith("error: There is no option 'epoch'. Did you mean 'epochs'?")


def test_paths_and_sites_stay_text(sites, tmp_path):
    data = tmp_path / "$data #1 @ü"
    data.mkdir()
    (data / "1.10").symlink_to(sites / "site_b")
    (data / "@a#b").symlink_to(sites / "site_c")
    dgseg("train", data, "-o", tmp_path / "run #1", "--holdout", "1.10", *BRIEF)
    assert "\n1.10,case00," in (tmp_path / "run #1" / "metrics.csv").read_text()
    dgseg("predict", data / "@a#b" / "case00.nii.gz", "-o", tmp_path / "%out#", "--model", tmp_path / "run #1")
    assert (tmp_path / "%out#" / "case00_seg.nii.gz").exists()

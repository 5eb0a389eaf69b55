import json
import shutil

import numpy as np
import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dgseg import ResNetUNet
from dgseg.training.setup import set_up
from support import BRIEF, SMALL, dgseg, dgseg_error, phantom, place, python, rows, same_weights, save, voxels, weights


def train(data, folder, *options):
    dgseg("train", data, "-o", folder, *BRIEF, *options)
    return weights(folder)


def split_of(run):
    return json.loads((run / "run.json").read_text())["split"]


@pytest.fixture(scope="module")
def brief_weights(sites, tmp_path_factory):
    return train(sites / "site_b", tmp_path_factory.mktemp("brief"))


def test_a_run_learns_and_leaves_a_bundle(run):
    scores = rows(run / "metrics.csv")
    assert list(scores[0])[:6] == ["site", "case", "structure", "dice", "asd_mm", "hd95_mm"]
    assert {row["site"] for row in scores} == {"site_d"}
    assert np.mean([float(row["dice"]) for row in scores]) > 0.8
    assert (run / "loss.png").read_bytes()[1:4] == (run / "examples.png").read_bytes()[1:4] == b"PNG"
    log = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.step for event in log.Scalars("consistency")] == list(range(1, 701))
    assert log.Scalars("validation_dice")[-1].value > 0.8
    for name in ("train", "inference"):
        text = (run / "configs" / f"{name}.yaml").read_text()
        assert "scripts." not in text
        assert yaml.safe_load(text)["network_def"]["encoder_width"] == 8


def test_photographs_train_on_train_parts_and_score_the_held_out_test_part(photo_run):
    scores = rows(photo_run / "metrics.csv")
    assert {(row["case"][:4], row["structure"]) for row in scores} == {("test", "disc"), ("test", "cup")}
    assert np.mean([float(row["dice"]) for row in scores]) > 0.85
    assert float(scores[0]["asd_px"]) < 3
    assert {case["case"][:5] for case in split_of(photo_run)["train"]} == {"train"}


def test_the_held_out_site_has_no_influence(sites, tmp_path):
    """Weights and validation scores are bit for bit the same, whatever the held-out site holds."""
    options = ("--holdout", "SITE_D", "--val_fraction", 0.34, "--val_interval", 1, "--steps_per_epoch", 150)
    other = shutil.copytree(sites, tmp_path / "data", ignore=shutil.ignore_patterns("site_d"))
    image, mask = phantom()
    save(other / "site_d" / "new.nii.gz", image)
    save(other / "site_d" / "new_segmentation.nii.gz", mask)
    assert same_weights(train(sites, tmp_path / "a", *options), train(other, tmp_path / "b", *options))
    watched = [EventAccumulator(str(tmp_path / n / "tensorboard")).Reload().Scalars("validation_dice") for n in "ab"]
    assert watched[0][0].value == watched[1][0].value > 0
    split = {role: {(c["site"], c["case"]) for c in cases} for role, cases in split_of(tmp_path / "a").items()}
    assert (
        {site for site, _ in split["train"]}
        == {site for site, _ in split["validation"]}
        == {"site_a", "site_b", "site_c"}
    )
    assert not split["train"] & split["validation"]


@pytest.mark.parametrize(
    "option",
    [
        ("--seed", 1),
        ("--use_amplitude_mix", "false"),
        ("--use_consistency", "false"),
        ("--use_uncertainty", "False"),
        ("--ema_momentum", 0),
        ("--loss::dice_weight", 0),
    ],
    ids=lambda option: option[0],
)
def test_each_switch_changes_the_result(sites, tmp_path, brief_weights, option):
    assert not same_weights(train(sites / "site_b", tmp_path, *option), brief_weights)


def test_with_every_component_off_it_equals_erm(sites, tmp_path):
    off = [word for part in ("amplitude_mix", "consistency", "uncertainty") for word in (f"--use_{part}", "false")]
    assert same_weights(
        train(sites / "site_b", tmp_path / "a", *off), train(sites / "site_b", tmp_path / "b", "--method", "erm")
    )


def test_another_monai_network_trains_and_predicts(sites, tmp_path):
    network = {"_target_": "BasicUNet", "spatial_dims": 2, "in_channels": 3, "out_channels": 1, "dropout": 0.1}
    options = ("--network_def", repr({**network, "features": [8] * 6}), "--learning_rate", 0.01, "--epochs", 4)
    dgseg("train", sites, "-o", tmp_path, "--holdout", "site_a", "--pixel_mm", 3, "--patch", 48, *options)
    assert np.mean([float(row["dice"]) for row in rows(tmp_path / "metrics.csv")]) > 0.5


@pytest.mark.parametrize(("task", "size", "epochs"), [("prostate", 384, 500), ("fundus", 256, 200)])
def test_the_paper_recipe(sites, eyes, tmp_path, task, size, epochs):
    stated = set_up({}, task, "paper").entries
    expected = {"patch": size, "epochs": epochs, "batch_size": 8, "beta": 200, "mc_passes": 8, "ema_momentum": 0.99}
    assert {key: stated[key] for key in expected} == expected
    optimizer = stated["optimizer"]
    assert (type(optimizer).__name__, optimizer.param_groups[0]["lr"]) == ("Adam", 1e-4)

    data = sites / "site_c" if task == "prostate" else eyes
    dgseg("train", data, "-o", tmp_path, "--task", task, "--recipe", "paper", "--epochs", 1, "--patch", 32)
    assert weights(tmp_path)["encoder.0.1.norm.num_batches_tracked"] >= 2


def test_a_users_own_organ_needs_only_a_task_file(tmp_path):
    for seed in range(3):
        image, mask = phantom(seed)
        save(tmp_path / "data" / "imagesTr" / f"{seed}_0000.nii.gz", image)
        save(tmp_path / "data" / "labelsTr" / f"{seed}.nii.gz", mask * 7)
    task = place(tmp_path / "organ.yaml")
    task.write_bytes("task:\r\n  name: Drüse\r\n  labels: {gland: 7}\r\n".encode("utf-8-sig"))
    dgseg("train", tmp_path / "data", "-o", tmp_path / "run", "--task", task, *SMALL, "--epochs", 4)
    dgseg("predict", tmp_path / "data", "-o", tmp_path / "out", "--model", tmp_path / "run")
    assert np.unique(voxels(tmp_path / "out" / "imagesTr" / "0_0000_seg.nii.gz")).tolist() == [0, 7]
    assert float(rows(tmp_path / "out" / "cases.csv")[0]["gland_volume_ml"]) > 0


def test_fine_tuning_starts_from_the_model_and_cannot_hold_out_what_it_saw(run, sites, tmp_path):
    options = ("--init", run, "--epochs", 1, "--steps_per_epoch", 2)
    dgseg("train", sites, "-o", tmp_path / "tuned", "--holdout", "site_d", *options)
    assert np.mean([float(row["dice"]) for row in rows(tmp_path / "tuned" / "metrics.csv")]) > 0.8
    assert "cannot be held out" in dgseg_error("train", sites, "-o", tmp_path / "a", "--holdout", "site_a", *options)
    renamed = shutil.copytree(sites, tmp_path / "renamed")
    (renamed / "site_a").rename(renamed / "new")
    assert "cannot be held out" in dgseg_error("train", renamed, "-o", tmp_path / "b", "--holdout", "new", *options)


@pytest.mark.parametrize("method", ["uncertainty", "saml", "feddg"])
def test_a_pretrained_encoders_first_layers_stay_and_the_rest_learn(sites, tmp_path, method):
    pretrained = ResNetUNet(encoder_width=8).encoder.state_dict()
    torch.save(pretrained, tmp_path / "encoder.pt")
    options = ("--method", method, "--encoder_weights", tmp_path / "encoder.pt")
    dgseg("train", sites, "-o", tmp_path / "run", *BRIEF, *options)
    trained = weights(tmp_path / "run")
    names = ("conv1.weight", "layer1.1.conv2.weight", "layer2.0.conv1.weight", "bn1.running_mean")
    kept = [torch.allclose(trained[f"encoder.{name}"], pretrained[name], atol=1e-6) for name in names]
    assert kept == [True, True, False, False]


def test_a_missing_encoder_is_a_clear_error_and_the_folder_stays_usable(sites, tmp_path):
    message = dgseg_error("train", sites / "site_b", "-o", tmp_path, *BRIEF, "--encoder_weights", "timm/not-cached")
    assert "could not be downloaded" in message
    assert "--encoder_weights FILE" in message
    assert train(sites / "site_b", tmp_path)


def test_without_data_the_bundle_command_runs_the_demo(tmp_path):
    options = ("--output_dir", tmp_path, "--epochs", 1, "--steps_per_epoch", 2)
    shown = python("-m", "monai.bundle", "run", "training", "--config_file", "configs/train.yaml", *options).stdout
    assert "SYNTHETIC" in shown
    assert "| site_d " in shown
    assert str(tmp_path / "examples.png") in shown

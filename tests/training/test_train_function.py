"""`dgseg.train`, and what a run scores and records."""

import json
import logging
import os
import sys

import monai.bundle
import nibabel
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dgseg
from dgseg.model.folder import find_model
from dgseg.networks.monte_carlo import sample_dropout
from dgseg.system.files import sha256_of
from dgseg.training.checkpoint import ResumeHandler
from dgseg.training.setup import set_up
from support import BRIEF, phantom, rows, same_weights, save, voxels, weights
from support import dgseg as command

SMALL = {
    "encoder_weights": None,
    "learning_rate": 0.003,
    "pixel_mm": 2.0,
    "patch": 48,
    "batch_size": 6,
    "network_def::encoder_width": 8,
    "network_def::decoder_widths": [16, 16, 8],
    "precision": "float32",
    "epochs": 1,
    "steps_per_epoch": 3,
}


def global_state():
    loggers = [logging.getLogger(name) for name in ("", "dgseg", "nibabel.global", "monai.bundle.workflows")]
    numpy_state = np.random.get_state()[1].tolist()
    return torch.get_rng_state().tolist(), numpy_state, [one.level for one in loggers], dict(os.environ), sys.excepthook


def test_the_functions_give_what_the_commands_give_and_change_nothing_global(sites, tmp_path):
    command("train", sites / "site_b", "-o", tmp_path / "command", *BRIEF)
    before = global_state()
    run = dgseg.train(sites / "site_b", tmp_path / "function", **SMALL)
    results = dgseg.predict(sites / "site_c", tmp_path / "out", run, passes=2)
    assert global_state() == before
    assert same_weights(weights(run), weights(tmp_path / "command"))
    assert [row.case for row in results] == [f"case0{number}.nii.gz" for number in range(3)]


def test_validation_and_test_lists_are_scored_at_the_end(sites, tmp_path):
    items = [
        [{"image": f"{sites}/site_b/case0{n}.nii.gz", "label": f"{sites}/site_b/case0{n}_segmentation.nii.gz"}]
        for n in range(3)
    ]
    (tmp_path / "list.json").write_text(json.dumps(dict(zip(("training", "validation", "test"), items, strict=True))))
    run = dgseg.train(tmp_path / "list.json", tmp_path / "run", **SMALL)
    assert [row["case"] for row in rows(run / "validation" / "metrics.csv")] == ["case01"]
    assert [(row["case"], row["seen_in_training"]) for row in rows(run / "metrics.csv")] == [("case02", "0")]


def test_validation_scores_the_masks_that_predict_writes(run):
    shown = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("validation_dice")[-1].value
    scores = [float(row["dice"]) for row in rows(run / "validation" / "metrics.csv")]
    assert shown == pytest.approx(np.mean(scores), abs=1e-5)


def test_a_changed_copy_of_a_training_scan_is_no_held_out_case(run, sites, tmp_path):
    split = json.loads((run / "run.json").read_text())["split"]["train"][0]
    source = sites / split["site"] / f"{split['case']}.nii.gz"
    image, affine = voxels(source).astype("f"), nibabel.load(source).affine
    label = voxels(source.with_name(source.name.replace(".nii", "_segmentation.nii")))
    save(tmp_path / "new/copy.nii.gz", (image[:-9, :, :-1] - image.mean()) / image.std(), affine)
    save(tmp_path / "new/copy_seg.nii.gz", label[:-9, :, :-1], affine)
    for name, array in zip(("other", "other_seg"), phantom(), strict=True):
        save(tmp_path / f"new/{name}.nii.gz", array)
    scores = dgseg.evaluate(tmp_path / "new", model=run)
    assert {row["case"]: row["seen_in_training"] for row in scores} == {"copy": 1, "other": 0}


def test_a_checkpoint_is_due_by_elapsed_time(sites, tmp_path, monkeypatch):
    saved, save_state = [], ResumeHandler.save
    monkeypatch.setattr(ResumeHandler, "save", lambda self, engine: (saved.append(1), save_state(self, engine)))
    for name, seconds, saves in (("often", 0, 3), ("seldom", 3600, 1)):
        saved.clear()
        dgseg.train(sites / "site_b", tmp_path / name, checkpoint_seconds=seconds, **SMALL)
        assert len(saved) == saves


def test_the_run_records_which_encoder_it_started_from(sites, tmp_path):
    file = tmp_path / "encoder #1.pt"
    torch.save(dgseg.ResNetUNet(encoder_width=8).encoder.state_dict(), file)
    run = dgseg.train(sites / "site_b", tmp_path / "run", **{**SMALL, "encoder_weights": str(file)})
    assert json.loads((run / "run.json").read_text())["encoder"] == {"sha256": sha256_of(file)}


def test_dropout_never_acts_on_logits():
    sizes = {"kernel_size": [3] * 3, "strides": [1, 2, 2], "upsample_kernel_size": [2, 2], "filters": [4] * 3}
    dynunet = {"_target_": "DynUNet", "spatial_dims": 2, "in_channels": 3, "out_channels": 1, "dropout": 0.2, **sizes}
    network = set_up({}, options={"network_def": dynunet}).entries["network"]
    samples = sample_dropout(network, torch.rand(1, 3, 32, 32), passes=2)
    assert (samples == 0.5).float().mean() < 0.01
    assert not torch.equal(*samples)


def test_sagittal_slices_are_never_mirrored():
    image = torch.linspace(-1, 1, 16)[:, None].expand(40, 1, 16, 16)
    warp = dgseg.RandBatchWarpd("image", "label", 16, 0, (1, 1), shift=0, mirror=True).set_random_state(0)
    warped = warp({"image": image, "label": image, "sagittal": torch.arange(40) < 20})["image"]
    flipped = warped[:, 0, 0, 0] > 0
    assert not flipped[:20].any()
    assert flipped[20:].any()


@pytest.mark.parametrize("recipe", [None, "paper"])
def test_a_runs_own_config_trains_again(sites, tmp_path, recipe):
    task = dgseg.Task(name="organ", labels={"organ": 1}, one_piece=False)
    options = {"recipe": recipe, "patch": 32, "network_def::width": 2, "epochs": 1} if recipe else SMALL
    run = dgseg.train(sites / "site_b", tmp_path / "run", task=task, **options)
    config = str(run / "configs" / "train.yaml")
    monai.bundle.run(
        config_file=config, logging_file=False, output_dir=str(tmp_path / "again"), **{"task::tolerance": 3}
    )
    assert same_weights(weights(run), weights(tmp_path / "again"))
    assert find_model(tmp_path / "again").plan.task.tolerance == 3


def test_another_task_keeps_all_but_the_head(run, tmp_path):
    for seed in range(2):
        image, mask = phantom(seed)
        save(tmp_path / f"data/{seed}.nii", image)
        save(tmp_path / f"data/{seed}_seg.nii", mask * np.uint8(1 + (np.arange(len(mask)) > 45))[:, None, None])
    halves = dgseg.Task(name="halves", labels={"right": 1, "left": 2})
    brief = {"epochs": 1, "steps_per_epoch": 1, "learning_rate": 1e-9}
    before, after = (
        weights(run),
        weights(dgseg.train(tmp_path / "data", tmp_path / "run", task=halves, init=run, **brief)),
    )
    assert len(after["head.weight"]) == 2
    assert torch.allclose(before["up1.skip.weight"], after["up1.skip.weight"])

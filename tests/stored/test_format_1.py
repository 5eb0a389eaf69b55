"""What release 0.1.0 stored opens whole. `make_format_1.py` wrote the archive with that release."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from dgseg.model.folder import find_model
from support import cases, dgseg, dgseg_error, overlap, python, rows, voxels, weights

RUNS = ("default", "paper", "photographs", "paper_photographs", "basic_unet", "own_organ")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def commands(unpacked, tmp_path, monkeypatch):
    """Each test works in a copy of its own, and gets the options that each run was started with."""
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / "study"))
    return json.loads(Path("commands.json").read_text())


def images_of(run):
    return "eyes" if "photographs" in run else "scans/C"


def assert_same_masks(now, before):
    stored = sorted(Path(before).rglob("*_seg.*"))
    assert len(stored) >= 3
    for path in stored:
        read = (lambda file: np.asarray(Image.open(file))) if path.suffix == ".png" else voxels
        old, new = read(path), read(Path(now) / path.relative_to(before))
        assert all(overlap(old >= value, new >= value) > 0.99 for value in range(1, old.max() + 1))
        assert old.any()


@pytest.mark.parametrize("run", RUNS)
def test_a_finished_run_gives_its_masks_and_so_does_its_export(commands, run):
    dgseg("export", f"runs/{run}", "-o", "exported")
    for model in (f"runs/{run}", "exported"):
        dgseg("predict", images_of(run), "-o", f"now/{model}", "--model", model)
        assert_same_masks(f"now/{model}", f"masks/{run}")
    now, before = cases(Path("now/exported")), cases(Path(f"masks/{run}"))
    for name, row in before.items():
        assert float(now[name]["confidence"]) == pytest.approx(float(row["confidence"]), abs=0.01)


@pytest.mark.parametrize("run", RUNS)
def test_its_own_command_finds_it_finished_and_another_is_refused(commands, run, capsys):
    command = ("train", *commands["runs"][run], "-o", f"runs/{run}")
    dgseg(*command)
    assert "already trained" in capsys.readouterr().out
    assert "differs in: epochs" in dgseg_error(*command, "--epochs", 2)
    assert "differs in: method" in dgseg_error(*command, "--method", "erm")


@pytest.mark.parametrize("run", RUNS)
def test_fine_tuning_starts_from_it_and_keeps_its_scale(commands, run):
    options = ("--epochs", 1, "--steps_per_epoch", 1, "--learning_rate", 1e-9)
    dgseg("train", commands["runs"][run][0], "-o", "tuned", "--init", f"runs/{run}", *options)
    before, after = find_model(f"runs/{run}").plan, find_model("tuned").plan
    assert after.changed(training=None, reasons={}) == before.with_parts({"precision": "auto"})
    old, new = weights(Path(f"runs/{run}")), weights(Path("tuned"))
    assert all(torch.allclose(old[name], new[name], atol=1e-6) for name in old if name.endswith("weight"))


def test_an_interrupted_run_continues_and_ends_as_the_unbroken_one_did(commands, capsys):
    command = ("train", *commands["interrupted"], "-o", "runs/interrupted")
    stopped = torch.load("runs/interrupted/checkpoint.pt")
    assert "differs in: beta" in dgseg_error(*command, "--beta", 1)
    dgseg(*command)
    assert "Continuing from step 110 of 150" in capsys.readouterr().out
    resumed, unbroken = (weights(Path("runs", name))["head.weight"] for name in ("interrupted", "unbroken"))
    assert (resumed - unbroken).norm() < 0.1 * (stopped["method"]["network.head.weight"] - unbroken).norm()
    now, before = (rows(Path("runs", name, "metrics.csv")) for name in ("interrupted", "unbroken"))
    assert [float(row["dice"]) for row in now] == pytest.approx([float(row["dice"]) for row in before], abs=0.02)


def test_an_export_opens_as_data_and_still_runs_on_its_own_code(commands):
    dgseg("predict", "scans/C", "-o", "now", "--model", "export")
    assert_same_masks("now", "masks/default")
    options = ("--config_file", "configs/inference.json", "--dataset_dir", "../scans/C", "--output_dir", "../own")
    python("-m", "monai.bundle", "run", "inference", *options, cwd="export")
    assert_same_masks("own", "masks/default")


@pytest.mark.parametrize("path", ["", "sys.path.insert(0, 'export');"], ids=["installed code", "its own code"])
def test_monai_loads_an_export(commands, path):
    load = "network = monai.bundle.load('export', bundle_dir='.', source='local')"
    python("-c", f"import sys, torch, monai; {path} {load}; torch.save(network.state_dict(), 'loaded.pt')", cwd=".")
    assert torch.equal(torch.load("loaded.pt")["head.weight"], weights(Path("export"))["head.weight"])


def test_an_output_folder_keeps_its_rows(commands, capsys):
    before = cases(Path("output"))
    shutil.copy("scans/C/case0.nii.gz", "new.nii.gz")
    dgseg("predict", "new.nii.gz", "-o", "output", "--model", "runs/default")
    assert "1 failed" in capsys.readouterr().out
    after = cases(Path("output"))
    assert {name: {key: after[name][key] for key in row} for name, row in before.items()} == before
    assert "new.nii.gz" in after


def test_benchmark_records_give_their_tables(commands):
    before = {path.name: path.read_text() for path in Path("benchmark/tables").glob("*.csv")}
    shutil.rmtree("benchmark/tables")
    dgseg("benchmark", "-o", "benchmark")
    assert {path.name: path.read_text() for path in Path("benchmark/tables").glob("*.csv")} == before != {}


def test_an_expression_that_the_release_never_wrote_is_not_run(commands):
    config = Path("runs/default/configs/inference.yaml")
    config.write_text(config.read_text().replace("pixel_mm: 3.0", "pixel_mm: $open('ran', 'w')"))
    assert "runs no code" in dgseg_error("predict", "scans/C", "-o", "now", "--model", "runs/default")
    assert not Path("ran").exists()

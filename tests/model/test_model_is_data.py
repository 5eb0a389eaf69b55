"""A model, a task file, a datalist and a grid are data: opening one runs nothing that it holds."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgseg import InputError, Plan, Task, make_plan
from dgseg.model.folder import find_model
from dgseg.settings.literal import as_config_text
from dgseg.settings.merging import Entries
from support import BRIEF, cases, dgseg, dgseg_error, phantom, python, save, voxels


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, where code that ran would leave the file `ran`."""
    monkeypatch.chdir(tmp_path)
    yield save(tmp_path / "a.nii.gz", phantom()[0])
    assert not list(tmp_path.rglob("ran"))


def edited_copy(run, folder, edit):
    shutil.copytree(run, folder, ignore=shutil.ignore_patterns("configs", "run.json"))
    plan = json.loads((folder / "plan.json").read_text())
    edit(plan)
    (folder / "plan.json").write_text(json.dumps(plan))
    return folder


def test_the_plan_weights_and_provenance_are_the_whole_model(run, scan, tmp_path):
    bare = edited_copy(run, tmp_path / "bare", lambda plan: None)
    (bare / "configs").mkdir()
    (bare / "configs" / "inference.yaml").write_text("initialize: [\"$open('ran', 'w')\"]")
    for name, model in (("a", run), ("b", bare)):
        dgseg("predict", scan, "-o", name, "--model", model)
    assert (tmp_path / "a/a_seg.nii.gz").read_bytes() == (tmp_path / "b/a_seg.nii.gz").read_bytes()


@pytest.mark.parametrize(
    "edit",
    [
        lambda plan: plan["preprocessing"][2].update(tissue_divisor=1.5),
        lambda plan: plan["views"].update(seed=1),
        lambda plan: plan["search"].update(margin=3),
        lambda plan: plan["clean_up"].update(smooth_mm=8),
        lambda plan: plan["preprocessing"].insert(
            1, {"step": "monai_intensity", "name": "AdjustContrast", "arguments": {"gamma": 2}}
        ),
    ],
)
def test_an_edited_number_changes_the_result_and_the_case_is_done_again(run, scan, tmp_path, edit):
    maps = []
    for model in (run, edited_copy(run, tmp_path / "edited", edit)):
        dgseg("predict", scan, "-o", "out", "--model", model)
        maps.append(voxels(tmp_path / "out" / "a_uncertainty.nii.gz"))
    assert (maps[0] != maps[1]).any()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda plan: plan.update(patch="$open('ran', 'w')"), "must be a valid integer"),
        (lambda plan: plan["views"].pop("zooms"), "'views.zooms' is missing"),
        (lambda plan: plan["views"].update(pases=2), "no key 'views.pases'"),
        (lambda plan: plan.update(format_version=99), "format version 99"),
        (lambda plan: plan["network"]["arguments"].update(dropout="$open('ran', 'w')"), "a literal value"),
        (lambda plan: plan.update(network={"name": "io.open", "arguments": {"file": "ran", "mode": "w"}}), "no torch"),
        (lambda plan: plan["network"].update(name="venv.__main__.Net"), "not the full name of an installed class"),
        (lambda plan: plan["network"].update(name="absent_package.Net"), "not installed"),
    ],
)
def test_a_faulty_plan_names_its_fault(run, scan, tmp_path, edit, message):
    assert message in dgseg_error("predict", scan, "-o", "out", "--model", edited_copy(run, tmp_path / "m", edit))


def test_code_in_a_models_folder_is_not_imported_even_from_within_it(run, scan, tmp_path):
    model = edited_copy(run, tmp_path / "model", lambda plan: plan["network"].update(name="bundled.Net"))
    (model / "bundled.py").write_text("open('ran', 'w')")
    done = python("-m", "dgseg", "predict", scan, "-o", tmp_path / "out", "--model", ".", cwd=model, check=False)
    assert "lies in the model's folder" in done.stderr


CODE = [
    "beta: $open('ran', 'w')",
    "beta: '%other.yaml::beta'",
    "loss: {_target_: builtins.open, file: ran, mode: w}",
    "'loss#_target_': builtins.open",
    "'task::_target_': [\"$open('ran', 'w')\"]",
    "network_def::dropout: {_target_: builtins.open, file: ran, mode: w}",
    "+training: [\"$open('ran', 'w')\"]",
]


@pytest.mark.parametrize("line", CODE)
def test_code_in_a_task_file_or_a_grid_is_refused(sites, scan, tmp_path, line):
    (tmp_path / "task.yaml").write_text(f"task: {{name: organ, labels: {{organ: 1}}}}\n{line}\n")
    assert "--recipe" in dgseg_error("train", sites, "-o", "run", "--task", "task.yaml", *BRIEF)
    (tmp_path / "grid.yaml").write_text(f"variant:\n  {line}\n")
    assert "grid.yaml" in dgseg_error("benchmark", sites, "-o", "b", "--grid", "grid.yaml", "--dry-run")


def test_a_task_files_network_must_be_a_network(sites, scan, tmp_path):
    network = "network_def: {_target_: builtins.open, file: ran, mode: w}"
    (tmp_path / "task.yaml").write_text(f"task: {{name: organ, labels: {{organ: 1}}}}\n{network}\n")
    assert "no torch.nn.Module" in dgseg_error("train", sites, "-o", "run", "--task", "task.yaml")


def test_names_that_look_like_code_stay_text_from_task_file_to_export(sites, scan, tmp_path):
    name, site = "$open('ran', 'w')", "@seed#1"
    task = {"_target_": "scripts.Task", "name": name, "labels": {"%left#1": 1}}
    (tmp_path / "task.json").write_text(json.dumps({"task": task, "batch_size": 2}))
    items = [
        {
            "image": f"{sites}/site_b/case0{n}.nii.gz",
            "label": f"{sites}/site_b/case0{n}_segmentation.nii.gz",
            "site": at,
        }
        for n, at in enumerate((name, name, site))
    ]
    (tmp_path / "list.json").write_text(json.dumps(items))
    dgseg("train", "list.json", "-o", "run", "--task", "task.json", "--holdout", site, *BRIEF)
    dgseg("export", "run", "-o", "bundle")
    assert find_model("bundle").plan.task.name == name
    dgseg("predict", scan, "-o", "out", "--model", "bundle")
    assert "%left#1_volume_ml" in cases(tmp_path / "out")["a.nii.gz"]
    again = ("-m", "monai.bundle", "run", "training", "--config_file", "run/configs/train.yaml")
    assert "already trained" in python(*again, cwd=tmp_path).stdout


@given(st.text(st.sampled_from("$@%#:'\"\\ aü\n/")) | st.text() | st.just("$import os @a"))
def test_any_text_comes_back_from_a_config_unchanged(text):
    assert Entries({"text": as_config_text(text), "copy": "@text"})["copy"] == text


@given(st.sampled_from(["volume", "photo"]), st.booleans(), st.booleans(), st.text(min_size=1))
def test_a_stored_plan_is_the_plan(tmp_path_factory, kind, one_piece, whole_slices, name):
    plan = make_plan(Task(name=name, labels={"a": 1}, kind=kind, one_piece=one_piece), whole_slices=whole_slices)
    path = tmp_path_factory.mktemp("plan") / "plan.json"
    plan.save(path)
    assert Plan.load(path) == plan


def test_a_model_for_volumes_cannot_start_one_for_photographs(fundus):
    with pytest.raises(InputError, match="takes volumes"):
        make_plan(fundus, start=find_model("prostate").plan)

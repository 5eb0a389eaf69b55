import json
import tomllib

import pytest
from monai.bundle import ConfigParser, ConfigWorkflow

import dgseg
from dgseg.model.folder import find_model
from dgseg.settings.generated import model_parts
from dgseg.settings.metadata import data_format
from dgseg.system.config_files import read_config
from dgseg.training.setup import set_up
from support import REPO, python

TRAIN, INFERENCE = (read_config(REPO / "configs" / f"{name}.yaml") for name in ("train", "inference"))


def test_the_entry_files_describe_the_shipped_model():
    shipped = find_model("prostate").plan
    assert read_config(REPO / "configs" / "tasks" / "prostate.yaml")["task"] == TRAIN["task"]
    assert set_up({}, options={"network_def": INFERENCE["network_def"]}).plan.network == shipped.network


@pytest.mark.parametrize("name", ["prostate", "fundus"])
def test_the_documented_command_plans_the_shipped_model(name):
    shipped = find_model(name).plan
    assert model_parts(set_up({}, task=name).plan) == model_parts(shipped)
    assert set_up({}, task=name).plan.task == shipped.task


def test_monai_alone_builds_the_method_that_train_yaml_declares(monkeypatch):
    monkeypatch.syspath_prepend(REPO)
    trainer = ConfigParser(TRAIN).get_parsed_content("train::trainer")
    assert type(trainer.augmentation.transforms[-1]).__name__ == "RandAmplitudeMixd"
    assert type(trainer.method.loss).__name__ == "UncertaintyWeightedLoss"


def test_metadata(prostate, fundus):
    text = (REPO / "configs" / "metadata.json").read_text()
    assert text == (REPO / "metadata.json").read_text()
    metadata = json.loads(text)
    assert metadata["version"] == dgseg.__version__
    assert metadata["version"] in metadata["changelog"]
    assert (metadata["network_data_format"], metadata["fundus_data_format"]) == (
        data_format(prostate),
        data_format(fundus),
    )


def test_every_subpackage_is_installed():
    listed = tomllib.loads((REPO / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {f"dgseg.{path.parent.name}" for path in REPO.glob("scripts/*/__init__.py")} <= set(listed)


def test_help_imports_nothing_heavy():
    imported = python("-X", "importtime", "-m", "dgseg", "--help").stderr
    assert "argparse" in imported
    assert not any(name in imported for name in ("torch", "numpy", "monai"))


@pytest.mark.parametrize(("name", "kind"), [("train", "train"), ("inference", "infer")])
def test_the_standard_properties(name, kind, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(REPO)
    monkeypatch.chdir(tmp_path)
    workflow = ConfigWorkflow(str(REPO / "configs" / f"{name}.yaml"), workflow_type=kind)
    workflow.initialize()
    assert workflow.check_properties() == []
    assert not list(tmp_path.iterdir())

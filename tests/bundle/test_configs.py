import json
import tomllib

import pytest
from monai.bundle import ConfigWorkflow

import dgseg
from dgseg.settings.generated import MODEL_KEYS, data_format
from dgseg.settings.reading import read_config, with_dependencies
from support import REPO, python

TRAIN, INFERENCE = (read_config(REPO / "configs" / f"{name}.yaml") for name in ("train", "inference"))


def test_both_entry_files_describe_the_same_model():
    assert with_dependencies(TRAIN, MODEL_KEYS) == with_dependencies(INFERENCE, MODEL_KEYS)
    assert read_config(REPO / "configs" / "tasks" / "prostate.yaml")["task"] == TRAIN["task"]
    assert read_config(REPO / "configs" / "evaluate.yaml")["task"].items() <= TRAIN["task"].items()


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

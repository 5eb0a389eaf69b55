import json
import shutil

import monai.bundle
import numpy as np
import onnxruntime
import pytest
import torch

from support import (
    REPO,
    SAMPLE_DATA,
    dgseg,
    dgseg_error,
    needs_sample_data,
    phantom,
    python,
    rows,
    same_weights,
    save,
    weights,
)


@pytest.fixture(scope="module")
def bundles(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    dgseg("export", run, "-o", folder / "gland", "--torchscript", "--onnx")
    dgseg("export", "fundus", "-o", folder / "eye")
    return folder


def load(folder, name):
    return monai.bundle.load(name, bundle_dir=folder, source="local").eval()


def test_monai_loads_each_bundle_with_its_own_weights(bundles, run):
    assert same_weights(load(bundles, "gland").state_dict(), weights(run))
    assert same_weights(load(bundles, "eye").state_dict(), torch.load(REPO / "models/fundus/model.pt"))


def test_torchscript_and_onnx_equal_pytorch_at_any_size(bundles):
    images, models = torch.randn(3, 3, 80, 112), bundles / "gland" / "models"
    expected = load(bundles, "gland")(images).detach()
    torch.testing.assert_close(torch.jit.load(models / "model.ts")(images), expected)
    (logits,) = onnxruntime.InferenceSession(models / "model.onnx").run(None, {"image": images.numpy()})
    np.testing.assert_allclose(logits, expected, atol=1e-3)


def test_monais_own_exporters_take_the_repositorys_configs(tmp_path, monkeypatch):
    monkeypatch.chdir(REPO)
    monkeypatch.syspath_prepend(REPO)
    files = {
        "ckpt_file": "models/model.pt",
        "meta_file": "configs/metadata.json",
        "config_file": "configs/inference.yaml",
    }
    monai.bundle.ckpt_export("network_def", str(tmp_path / "model.ts"), **files)
    assert same_weights(torch.jit.load(tmp_path / "model.ts").state_dict(), weights(REPO))


def test_it_holds_no_path_and_no_name_of_a_case_or_site(bundles, run, sites):
    content = b"".join(path.read_bytes() for path in (bundles / "gland").rglob("*") if path.is_file())
    for private in (sites, run, REPO, "case00"):
        assert str(private).encode() not in content
    assert not any(b"site_a" in path.read_bytes() for path in (bundles / "gland").rglob("*.json"))


@pytest.mark.parametrize("name", ["gland", "eye", "repository"])
def test_verify_net_in_out_and_properties(bundles, name, monkeypatch):
    monkeypatch.syspath_prepend(REPO)
    configs, suffix = (REPO / "configs", "yaml") if name == "repository" else (bundles / name / "configs", "json")
    monai.bundle.verify_net_in_out(
        "network_def", str(configs / "metadata.json"), str(configs / f"inference.{suffix}"), "cpu"
    )
    for config, kind in (("train", "train"), ("inference", "infer")):
        workflow = monai.bundle.create_workflow(config_file=str(configs / f"{config}.{suffix}"), workflow_type=kind)
        assert workflow.check_properties() == []


@needs_sample_data
def test_verify_metadata(bundles):
    for root in (REPO, bundles / "gland", bundles / "eye"):
        monai.bundle.verify_metadata(
            str(root / "configs/metadata.json"), str(SAMPLE_DATA / "meta_schema_20240725.json")
        )


def test_it_runs_on_its_own_code_and_gives_the_runs_mask(bundles, run, tmp_path):
    scan, copy = save(tmp_path / "a.nii", phantom()[0]), shutil.copytree(bundles / "gland", tmp_path / "moved")
    (copy / "dgseg" / "version.py").write_text('__version__ = "0"\nprint("the copy runs")\n')
    options = ("--config_file", "configs/inference.json", "--dataset_dir", scan, "--output_dir", tmp_path / "b")
    assert "the copy runs" in python("-m", "monai.bundle", "run", "inference", *options, cwd=copy).stdout
    dgseg("predict", scan, "-o", tmp_path / "a", "--model", run)
    assert (tmp_path / "a/a_seg.nii.gz").read_bytes() == (tmp_path / "b/a_seg.nii.gz").read_bytes()


def test_two_bundles_in_one_process_keep_their_own_weights_and_settings(bundles, run, tmp_path):
    dgseg("export", "prostate", "-o", tmp_path / "shipped")
    scan = save(tmp_path / "a.nii", phantom()[0])
    maps = []
    for number, (bundle, model) in enumerate(((bundles / "gland", run), (tmp_path / "shipped", "prostate"))):
        outputs = tmp_path / f"monai{number}", tmp_path / f"dgseg{number}"
        monai.bundle.run(
            config_file=str(bundle / "configs/inference.json"), dataset_dir=str(scan), output_dir=str(outputs[0])
        )
        dgseg("predict", scan, "-o", outputs[1], "--model", model)
        maps += [(folder / "a_uncertainty.nii.gz").read_bytes() for folder in outputs]
    assert maps[0] == maps[1] != maps[2] == maps[3]


def test_a_full_folder_and_a_later_format_are_refused(bundles, run, tmp_path):
    assert "not empty" in dgseg_error("export", run, "-o", bundles / "gland")
    record = shutil.copytree(run, tmp_path / "later") / "models" / "provenance.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "format_version": 99}))
    assert "format version 99" in dgseg_error("export", tmp_path / "later", "-o", tmp_path / "out")


def test_mlflow_tracking(sites, tmp_path):
    from mlflow import MlflowClient

    small = {"encoder_weights": "none", "network_def::encoder_width": 4, "epochs": 1, "steps_per_epoch": 3}
    options = [
        f"--{key}={value}" for key, value in {**small, "dataset_dir": sites / "site_b", "output_dir": tmp_path}.items()
    ]
    python(
        "-m", "monai.bundle", "run", "training", "--config_file", "configs/train.yaml", "--tracking", "mlflow", *options
    )
    client = MlflowClient(f"sqlite:///{tmp_path}/mlruns.db")
    (logged,) = client.search_runs([client.get_experiment_by_name("monai_experiment").experiment_id])
    assert len(client.get_metric_history(logged.info.run_id, "train_loss")) == 3
    assert weights(tmp_path)


def test_a_shipped_models_card_carries_credit_terms_and_scores(bundles):
    card = (bundles / "eye" / "docs" / "README.md").read_text()
    assert all(text in card for text in ("Sivaswamy et al.", "licence text not seen", "mean Dice of"))
    assert "REFUGE" in json.loads((bundles / "eye/configs/metadata.json").read_text())["data_source"]


def test_a_users_model_has_its_own_scores_and_is_not_credited_to_dgseg(bundles, run):
    dice = 100 * np.mean([float(row["dice"]) for row in rows(run / "metrics.csv")])
    assert f"prostate {dice:.1f} (3 cases)" in (bundles / "gland/docs/README.md").read_text()
    assert "dgseg contributors" not in (bundles / "gland/configs/metadata.json").read_text()


def test_a_fine_tuned_model_keeps_the_credit_and_names_no_site_however_it_was_given(sites, tmp_path):
    options = ("--init", "prostate", "--split::holdout", "site_d", "--epochs", 1, "--steps_per_epoch", 1)
    dgseg("train", sites, "-o", tmp_path / "run", *options, "--val_fraction", 0)
    (tmp_path / "bundle").mkdir()
    dgseg("export", tmp_path / "run", "-o", tmp_path / "bundle")
    assert "Litjens" in (tmp_path / "bundle/docs/README.md").read_text()
    written = [path for path in (tmp_path / "bundle").rglob("*.*") if "dgseg" not in path.relative_to(tmp_path).parts]
    assert not [path for path in written if b"site_d" in path.read_bytes()]

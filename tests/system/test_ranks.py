"""Two CPU processes under torchrun."""

import torch

from support import REPO, cases, dgseg, python, same_weights, weights

TORCHRUN = (
    "-m",
    "torch.distributed.run",
    "--nproc_per_node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
)


def train_on_two_ranks(sites, tmp_path, *overlays):
    """Each rank's state of the method, and its first batch."""
    state = "[@method.state_dict(), @train::dataloader.batch(0)]"
    keep = f"lambda: torch.save({state}, '{tmp_path}/' + str(torch.distributed.get_rank()))"
    attach = f"staticmethod(lambda engine: engine.on(monai.engines.workflow.Events.COMPLETED)({keep}))"
    handler = f"$type('Keep', (), dict(attach={attach}))()"
    overlay = tmp_path / "small.yaml"
    overlay.write_text(
        f"dataset_dir: {sites}\noutput_dir: {tmp_path / 'run'}\nholdout: site_d\nencoder_weights: null\n"
        "network_def::encoder_width: 4\npatch: 48\nepochs: 2\nsteps_per_epoch: 3\nval_fraction: 0.34\nval_interval: 1\n"
        f'+train::handlers: ["{handler}"]\n'
    )
    files = repr(
        [*(str(REPO / "configs" / name) for name in ("train.yaml", "multi_gpu_train.yaml", *overlays)), str(overlay)]
    )
    python(*TORCHRUN, "-m", "monai.bundle", "run", "training", "--config_file", files)
    return [torch.load(tmp_path / rank) for rank in "01"]


def test_students_and_teachers_stay_equal_across_ranks(sites, tmp_path):
    (first, first_batch), (second, second_batch) = train_on_two_ranks(sites, tmp_path)
    assert not torch.equal(first_batch["image"], second_batch["image"])
    assert same_weights(first, second)
    assert not torch.equal(first["teacher.head.weight"], first["network.head.weight"])
    assert torch.equal(weights(tmp_path / "run")["head.weight"], first["network.head.weight"])
    assert (tmp_path / "run" / "metrics.csv").exists()


def test_feddgs_clients_stay_equal_across_ranks(sites, tmp_path):
    """Of the baselines it asks most of DDP: idle clients, and a gradient taken inside the forward pass."""
    (first, _), (second, _) = train_on_two_ranks(sites, tmp_path, "methods/feddg.yaml")
    assert same_weights(first, second)


def test_sharded_inference_gives_one_table(run, sites, tmp_path):
    python(*TORCHRUN, "-m", "dgseg", "predict", sites / "site_b", "-o", tmp_path / "two", "--model", run)
    dgseg("predict", sites / "site_b", "-o", tmp_path / "one", "--model", run)
    two, one = cases(tmp_path / "two"), cases(tmp_path / "one")
    assert list(two) == list(one)
    assert all(abs(float(two[name]["confidence"]) - float(one[name]["confidence"])) < 0.002 for name in one)

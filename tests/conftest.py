import os

import hypothesis
import pytest

from dgseg.data.synthetic import write_synthetic_sites
from dgseg.settings.overlays import load_task
from support import SMALL, dgseg, write_dofe

# No test may need the network.
os.environ["HF_HUB_OFFLINE"] = "1"
# Exact comparisons need the CPU.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# Property tests draw the same examples on every run, and are not timed.
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def prostate():
    return load_task("prostate")


@pytest.fixture(scope="session")
def fundus():
    return load_task("fundus")


@pytest.fixture(scope="session")
def sites(tmp_path_factory):
    return write_synthetic_sites(tmp_path_factory.mktemp("sites"), cases_per_site=3)


@pytest.fixture(scope="session")
def eyes(tmp_path_factory):
    return write_dofe(tmp_path_factory.mktemp("eyes"))


@pytest.fixture(scope="session")
def run(sites, tmp_path_factory):
    """A model that really segments the synthetic glands, with site_d held out."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    options = ("--holdout", "site_d", "--epochs", 14, "--val_fraction", 0.34, "--val_interval", 14)
    dgseg("train", sites, "-o", folder, *options, *SMALL)
    return folder


@pytest.fixture(scope="session")
def photo_run(eyes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "photo_run"
    dgseg("train", eyes, "-o", folder, "--task", "fundus", "--holdout", "Domain3", "--epochs", 4, *SMALL)
    return folder

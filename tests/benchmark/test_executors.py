import os
from types import SimpleNamespace

import pytest

from dgseg.benchmark.executors import run_jobs


def seen_by_jobs(folder, count, parallel, **options):
    """What each job's own process finds in its environment. A plain job spares that process the import of torch."""
    jobs = [SimpleNamespace(study=SimpleNamespace(folder=folder), options=options)] * count
    return run_jobs(lambda job: os.environ["CUDA_VISIBLE_DEVICES"], jobs, "local", parallel, {})


@pytest.mark.parametrize(
    ("parent", "parallel", "options", "expected"),
    [
        ("3,GPU-8f6e,5", 2, {}, ["3,5", "GPU-8f6e"]),
        ("2", 2, {}, ["2", "2"]),
        ("4,6", 2, {"device": "cuda:1"}, ["4,6"]),
        ("", 1, {}, ["", ""]),
    ],
)
def test_local_jobs_share_out_the_gpus_of_their_parent(tmp_path, monkeypatch, parent, parallel, options, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", parent)
    assert seen_by_jobs(tmp_path, len(expected), parallel, **options) == expected
    assert os.environ["CUDA_VISIBLE_DEVICES"] == parent

"""Where a benchmark's jobs run: in this process, in processes of their own, or on a cluster."""

import logging
import os
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from ..errors import InputError, require_extra
from ..system.config_files import Config
from .grid import Job

logger = logging.getLogger("dgseg")
# Does a job, and returns why it failed, or "".
Work = Callable[[Job], str]
_VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_TIMEOUT_MINUTES = {"local": 7 * 24 * 60, "slurm": 24 * 60}
_POLL_SECONDS = 0.5


def run_jobs(work: Work, jobs: Sequence[Job], executor: str | None, parallel: int, parameters: Config) -> list[str]:
    """Each job's outcome, in order. `executor` is submitit's "local" or "slurm", and `parameters` are submitit's."""
    if executor is None or not jobs:
        return [_run_here(work, job) for job in jobs]
    require_extra("--executor", "submitit", "cluster")
    logs = jobs[0].study.folder / "logs"
    if executor == "local":
        return _run_side_by_side(work, jobs, parallel, logs, parameters)
    return [_outcome(submitted) for submitted in _pool(executor, logs, parameters).map_array(work, jobs)]


def _run_here(work: Work, job: Job) -> str:
    logger.info("\n=== %s", job.name)
    return work(job)


def _run_side_by_side(work: Work, jobs: Sequence[Job], parallel: int, logs: Path, parameters: Config) -> list[str]:
    """The local executor starts whatever it is given at once, so a job waits here for a free slot and its GPUs."""
    if parallel < 1:
        raise InputError(f"--parallel is {parallel}; it must be 1 or more.")
    gpus, submitted = _visible_gpus(), []
    slots: list[Any] = [None] * parallel
    for job in jobs:
        while not (free := [slot for slot, running in enumerate(slots) if running is None or running.done()]):
            time.sleep(_POLL_SECONDS)
        # A device such as cuda:1 counts among this process's GPUs.
        names_a_gpu = ":" in str(job.options.get("device"))
        share = gpus if names_a_gpu else _share(gpus, free[0], parallel)
        # submitit overwrites the variable, and its own option takes numbers only, not a GPU's UUID.
        python = shlex.join(["env", f"{_VISIBLE_GPUS}={','.join(share)}", sys.executable])
        slots[free[0]] = _pool("local", logs, parameters, local_python=python).submit(work, job)
        submitted.append(slots[free[0]])
    return [_outcome(one) for one in submitted]


def _visible_gpus() -> list[str]:
    if _VISIBLE_GPUS not in os.environ:
        return [str(number) for number in range(torch.cuda.device_count())]
    return os.environ[_VISIBLE_GPUS].replace(",", " ").split()


def _share(gpus: list[str], slot: int, slots: int) -> list[str]:
    """Dealt out in turn. With fewer GPUs than slots, each serves several."""
    return gpus[slot % len(gpus) :: slots] if gpus else []


def _pool(executor: str, logs: Path, parameters: Config, **arguments: str) -> Any:
    import submitit

    pool = submitit.AutoExecutor(logs, cluster=executor, **arguments)
    try:
        pool.update_parameters(**{"timeout_min": _TIMEOUT_MINUTES[executor], **parameters})
    except (NameError, AssertionError, ValueError) as error:
        raise InputError(f"--submitit: {str(error).splitlines()[0]}") from None
    return pool


def _outcome(submitted: Any) -> str:
    from submitit.core.utils import UncompletedJobError

    try:
        return str(submitted.result())
    except UncompletedJobError:
        return f"the job was ended; see {submitted.paths.stderr}"

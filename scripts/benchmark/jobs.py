"""Running a benchmark's jobs, here or on a cluster."""

import hashlib
import importlib.util
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from monai.bundle.config_parser import ConfigParser

from ..bundles.config import Config, Verbatim, computing_settings
from ..bundles.launch import merged_config, run_config
from ..bundles.overlays import training_layers
from ..data.split import find_cases, scored_cases
from ..errors import InputError, input_error_behind
from ..evaluation.evaluate import score_case
from ..evaluation.protocols import PROTOCOLS
from ..evaluation.tables import Row
from ..files import write_bytes
from ..inference.picture import draw, encode
from ..inference.segmenter import load_ensemble
from ..task import Task
from .grid import Job
from .records import Record, record_file

logger = logging.getLogger("dgseg")


def _overrides(job: Job, folder: Path) -> Config:
    place = {"dataset_dir": job.data, "output_dir": folder / "runs" / job.name, "holdout": job.site}
    return {**job.options, "seed": job.seed, **{key: Verbatim(value) for key, value in place.items()}}


def _config(job: Job, folder: Path) -> Config:
    return merged_config(training_layers(job.task, job.recipe, job.method), _overrides(job, folder))


def _settings(job: Job, folder: Path) -> Config:
    resolved = json.dumps(computing_settings(_config(job, folder)), sort_keys=True)
    cases = [(case.site, case.name, case.part) for case in find_cases(job.data, _task(job, folder))]
    digests = {
        name: hashlib.sha256(repr(x).encode()).hexdigest()[:12] for name, x in (("config", resolved), ("cases", cases))
    }
    return {"method": Path(job.method).stem, "recipe": job.recipe and Path(job.recipe).stem, **digests}


def _task(job: Job, folder: Path) -> Task:
    task: Task = ConfigParser(_config(job, folder)).get_parsed_content("task")
    return task


def is_finished(job: Job, folder: Path) -> bool:
    path = record_file(folder, job.name)
    if path.exists() and Record.read(path).settings != _settings(job, folder):
        raise InputError(f"{path} was made with other settings or cases. Repeat those, or choose another folder.")
    return path.exists()


def obstacle(job: Job, folder: Path) -> str:
    """Why this data cannot support the job, such as too few source sites; or ""."""
    try:
        ConfigParser(_config(job, folder)).get_parsed_content("method")
    except RuntimeError as error:
        return str(input_error_behind(error) or error.__cause__)
    return ""


def run_job(job: Job, folder: Path) -> str:
    """Train or continue, score under each protocol and write the record. Returns why it failed, or ""."""
    try:
        overrides = _overrides(job, folder)
        run_config("training", training_layers(job.task, job.recipe, job.method), overrides)
        model = load_ensemble(overrides["output_dir"])
        cases = scored_cases(find_cases(job.data, model.task), job.site)
        scores: dict[str, list[Row]] = {name: [] for name in PROTOCOLS}
        for case in cases:
            result = model(case.image)
            for name, protocol in PROTOCOLS.items():
                scores[name] += score_case(case, result.scan, model.task, result.mask, result.levels, protocol)
            if case is cases[0]:
                picture = draw(result, case.read_mask(result.scan, model.task))
                write_bytes(folder / "pictures" / f"{job.name}.png", encode(picture, "PNG"))
        Record(job.variant, job.site, job.seed, _settings(job, folder), scores).write(record_file(folder, job.name))
    except Exception as error:  # one failed run must not cost the others
        return str(error) if isinstance(error, InputError) else repr(error.__cause__ or error)
    return ""


def run_jobs(jobs: Sequence[Job], folder: Path, executor: str | None, parallel: int, slurm: Config) -> Iterator[str]:
    """Each job's outcome, in order: in this process, or through submitit's "local" or "slurm" executor."""
    if executor is None:
        for job in jobs:
            logger.info("\n=== %s", job.name)
            yield run_job(job, folder)
        return
    if not importlib.util.find_spec("submitit"):
        raise InputError('--executor needs an extra. In the dgseg folder, run: pip install ".[cluster]"')
    import submitit

    pool = submitit.AutoExecutor(folder / "logs", cluster=executor)
    pool.update_parameters(**{"timeout_min": 7 * 24 * 60 if executor == "local" else 24 * 60, **slurm})
    # The local executor starts whatever it is given at once; Slurm queues it.
    at_once = parallel if executor == "local" else max(1, len(jobs))
    for start in range(0, len(jobs), at_once):
        wave = jobs[start : start + at_once]
        for submitted in pool.map_array(run_job, wave, [folder] * len(wave)):
            try:
                yield submitted.result()
            except submitit.core.utils.UncompletedJobError:
                yield f"the job was ended; see {submitted.paths.stderr}"

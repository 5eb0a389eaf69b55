"""Running a benchmark's jobs, here or on a cluster."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..data.cases import Case
from ..data.findings import Finding
from ..data.split import find_cases, scored_cases
from ..errors import InputError, TooFewSitesError, require_extra
from ..evaluation.evaluate import score_case, score_model
from ..evaluation.protocols import LITERATURE, STRICT
from ..evaluation.summary import Row
from ..report.picture import close_up, encode
from ..segmenting.ensemble import Ensemble
from ..segmenting.segmentation import Segmentation
from ..system.config_files import Config
from ..system.files import StrPath, write_bytes
from ..training.setup import Setup, set_up
from ..training.train import fit
from .grid import Job
from .records import Record, read_records, record_file

logger = logging.getLogger("dgseg")


def _run_folder(job: Job, folder: Path) -> Path:
    return folder / "runs" / job.name


def _setup(job: Job, folder: Path) -> Setup:
    texts: dict[str, StrPath] = {"dataset_dir": job.data, "output_dir": _run_folder(job, folder), "holdout": job.site}
    return set_up(texts, job.task, job.recipe, job.method, {**job.options, "seed": job.seed})


def _settings(job: Job, folder: Path) -> Config:
    resolved = json.dumps(_setup(job, folder).settings(), sort_keys=True)
    recipe = job.recipe and Path(job.recipe).stem
    return {"method": Path(job.method).stem, "recipe": recipe, "config": _digest(resolved), "cases": job.data_digest}


def digest_data(findings: Sequence[Finding]) -> str:
    """Changes with any image, label, name or split, and not with where the data lies."""
    return _digest(json.dumps([(f.case.site, f.case.name, f.case.part, f.content) for f in findings]))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def refuse_other_records(jobs: Sequence[Job], folder: Path) -> None:
    """The tables pool all of a folder's records, so those of other sites and seeds must fit these jobs too."""
    by_variant = {job.variant: job for job in jobs}
    for record in read_records(folder):
        twin = replace(
            by_variant.get(record.variant, jobs[0]), variant=record.variant, site=record.site, seed=record.seed
        )
        expected = _settings(twin, folder) if record.variant in by_variant else {"cases": twin.data_digest}
        if any(record.settings[key] != value for key, value in expected.items()):
            raise InputError(
                f"{record_file(folder, twin.name)} was made with other settings or cases. "
                "Repeat those, or choose another folder."
            )


def obstacle(job: Job, folder: Path) -> str:
    """Why the data has too few sites for the job, or "". A method that cannot be built otherwise is an error."""
    setup = _setup(job, folder)
    try:
        setup.entries["method"]
    except TooFewSitesError as error:
        return str(error)
    except (InputError, RuntimeError) as error:
        cause = error if isinstance(error, InputError) else error.__cause__
        raise InputError(f"The variant {job.variant} cannot be built: {cause}") from error
    return ""


def run_job(job: Job, folder: Path) -> str:
    """Train or continue, score under each protocol and write the record. Returns why it failed, or ""."""
    try:
        run = fit(_setup(job, folder))
        scores = _score(job, run.path, folder / "pictures" / f"{job.name}.png")
        Record(job.variant, job.site, job.seed, _settings(job, folder), scores).write(record_file(folder, job.name))
    except Exception as error:  # one failed run must not cost the others
        return str(error) if isinstance(error, InputError) else repr(error.__cause__ or error)
    return ""


def _score(job: Job, run: Path, picture: Path) -> dict[str, list[Row]]:
    """Each case is segmented once, for the run's own scores and for the record."""
    model = Ensemble.load(run, job.options.get("device"))
    cases = scored_cases(find_cases(job.data, model.task), job.site)
    lenient: list[Row] = []

    def score_leniently(case: Case, result: Segmentation, truth: np.ndarray) -> None:
        lenient.extend(score_case(case, result.scan, model.task, result.mask, result.levels, truth, LITERATURE))
        if case is cases[0]:
            write_bytes(picture, encode(close_up(result, truth), "PNG"))

    return {STRICT.name: score_model(model, cases, run, STRICT, score_leniently), LITERATURE.name: lenient}


def run_jobs(jobs: Sequence[Job], folder: Path, executor: str | None, parallel: int, slurm: Config) -> Iterator[str]:
    """Each job's outcome, in order: in this process, or through submitit's "local" or "slurm" executor."""
    if executor is None:
        for job in jobs:
            logger.info("\n=== %s", job.name)
            yield run_job(job, folder)
        return
    require_extra("--executor", "submitit", "cluster")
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

"""Training and scoring one job."""

import numpy as np

from ..data.cases import Case
from ..data.split import find_cases, scored_cases
from ..errors import InputError, TooFewSitesError
from ..evaluation.evaluate import score_case, score_model
from ..evaluation.protocols import LITERATURE, STRICT
from ..evaluation.summary import Row
from ..report.picture import close_up, encode
from ..segmenting.ensemble import Ensemble
from ..segmenting.segmentation import Segmentation
from ..system.files import write_bytes
from ..training.run_folder import VALIDATION_FOLDER, RunFolder
from ..training.train import fit
from .grid import Job
from .pooling import conditions
from .records import CaseScores, Record, record_file


def obstacle(job: Job) -> str:
    """Why the data has too few sites for the job, or "". A method that cannot be built otherwise is an error."""
    setup = job.setup()
    try:
        setup.entries["method"]
    except TooFewSitesError as error:
        return str(error)
    except (InputError, RuntimeError) as error:
        cause = error if isinstance(error, InputError) else error.__cause__
        raise InputError(f"The variant {job.variant.name} cannot be built: {cause}") from error
    return ""


def run_job(job: Job) -> str:
    """Train or continue, score under each protocol and write the record. Returns why it failed, or ""."""
    try:
        scored = _score(job, fit(job.setup()))
        scores = {protocol: [CaseScores.of(row) for row in rows] for protocol, rows in scored.items()}
        record = Record(variant=job.variant.name, site=job.site, seed=job.seed, settings=conditions(job), scores=scores)
        record.write(record_file(job.study.folder, job.name))
    except Exception as error:  # one failed run must not cost the others
        return str(error) if isinstance(error, InputError) else repr(error.__cause__ or error)
    return ""


def _score(job: Job, run: RunFolder) -> dict[str, list[Row]]:
    """Each held-out case is segmented once, for the run's own scores and for the record."""
    model = Ensemble.load(run.path, str(run.device))
    if run.cases["validation"]:
        score_model(model, run.cases["validation"], run.path / VALIDATION_FOLDER)
    cases = scored_cases(find_cases(job.study.data, model.task), job.site)
    lenient: list[Row] = []

    def score_leniently(case: Case, result: Segmentation, truth: np.ndarray) -> None:
        lenient.extend(score_case(case, result.scan, model.task, result.mask, result.levels, truth, LITERATURE))
        if case is cases[0]:
            write_bytes(job.study.folder / "pictures" / f"{job.name}.png", encode(close_up(result, truth), "PNG"))

    return {STRICT.name: score_model(model, cases, run.path, STRICT, score_leniently), LITERATURE.name: lenient}

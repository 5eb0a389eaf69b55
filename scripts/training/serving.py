"""Fine-tuning a model that a MONAI Label server holds."""

import logging
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..data.cases import Case
from ..data.check import inspect_case
from ..data.findings import Finding, problems_across
from ..errors import InputError
from ..model.folder import PLAN_FILE, ModelFolder, find_model
from ..model.provenance import PROVENANCE_FILE
from ..model.task import Task
from ..settings.literal import as_config_text
from ..system import ranks
from ..system.config_files import Config
from ..system.files import StrPath, write_bytes
from .train import train

Items = Sequence[Mapping[str, StrPath]]
logger = logging.getLogger(__name__)


def inspect_each(items: Items, task: Task) -> list[Finding]:
    """The data check's finding for each item, with the problems for which that one case is to blame."""
    findings = [inspect_case(Case.from_item(item), task) for item in items]
    in_comparison = problems_across([finding for finding in findings if not finding.problems], task)
    for finding in findings:
        finding.problems += [problem for problem in in_comparison if problem.startswith(f"{finding.case.label}: ")]
    return findings


def usable_findings(findings: Sequence[Finding], task: Task) -> list[Finding]:
    """Those without a problem. Raises an `InputError` if a training on them could not start."""
    if not findings:
        raise InputError("There is no labelled case to train on. Submit a label first.")
    usable = [finding for finding in findings if not finding.problems]
    problems = problems_across(usable, task) if usable else [one for finding in findings for one in finding.problems]
    if problems:
        raise InputError(f"The submitted labels cannot be trained on: {'. '.join(problems)}.")
    return usable


def fine_tune_served(served: StrPath, training: Items, validation: Items, recipe: Config) -> Path:
    """Train a new run below the served model's folder, starting from that model, and then replace it. Returns the run.

    Items have `image` and `label` paths. Those that fail the data check are left out, with a warning. The model
    before stays in `models/previous/<run>/`.
    """
    model = find_model(served)
    training, validation = _without_faulty(training, validation, model.plan.task)
    runs = model.root / "runs"
    runs.mkdir(exist_ok=True)
    folder = ranks.on_first(lambda: tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=runs))
    cases = {
        f"{section}::dataset::data": [{key: as_config_text(path) for key, path in item.items()} for item in items]
        for section, items in (("train", training), ("validate", validation))
    }
    run = train(None, folder, init=served, recipe={**recipe, **cases, "dataset_dir": None, "holdout": None})
    if ranks.rank() == 0:
        _replace(model, find_model(run))
    return run


def _without_faulty(training: Items, validation: Items, task: Task) -> tuple[Items, Items]:
    findings = inspect_each([*training, *validation], task)
    usable = {finding.case.image for finding in usable_findings(findings, task)}
    for problem in (problem for finding in findings for problem in finding.problems):
        logger.warning("Left out of this training: %s.", problem)
    training, validation = ([one for one in items if Path(one["image"]) in usable] for items in (training, validation))
    return (training, validation) if training else (validation, [])


def _replace(served: ModelFolder, trained: ModelFolder) -> None:
    """The weights come last, as a server loads the model again when they change."""
    previous = served.weights.parent / "previous" / trained.root.name
    for file in (served.weights, served.weights.with_name(PROVENANCE_FILE)):
        write_bytes(previous / file.name, file.read_bytes())
    served.plan.save(previous / PLAN_FILE)
    trained.plan.save(served.plan_file if served.plan_file.name == PLAN_FILE else served.root / PLAN_FILE)
    trained.provenance.write_beside(served.weights)
    write_bytes(served.weights, trained.weights.read_bytes())

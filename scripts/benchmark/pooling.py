"""What may share a benchmark's folder. Its tables pool every record in it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..data.findings import Finding
from ..errors import InputError
from ..model.folder import RUN_MARKER
from ..training.run_record import RunRecord
from ..training.setup import Setup
from .grid import Grids, Job, Study, distinct_variants, job_name, run_folder
from .records import Conditions, Record, read_records, record_file
from .variants import BASELINE, Variant, option_id

_DIGEST_LENGTH = 12
_BUDGET_OPTIONS = {"epochs", "steps_per_epoch"}
_NO_VARIANT = Variant("shared", "uncertainty", {})


def conditions(job: Job) -> Conditions:
    setup = job.setup()
    return Conditions(
        method=Path(job.variant.method).stem,
        recipe=_recipe_name(job.study),
        config=_digest(setup.settings()),
        cases=job.study.data_digest,
        budget=_budget(setup),
        shared=_shared_digest(job),
    )


def digest_data(findings: Sequence[Finding]) -> str:
    """Changes with any image, label, name or split, and not with where the data lies."""
    return _digest([(found.case.site, found.case.name, found.case.part, found.content) for found in findings])


def refuse_unlike_runs(grids: Grids, jobs: Sequence[Job]) -> None:
    """The grids must fit each other and the folder's records, of whichever site and seed."""
    job, starts_runs = jobs[0], any(_is_new(one) for one in jobs)
    study, variants, records = job.study, distinct_variants(grids), read_records(job.study.folder)
    budgets = {name: _budget(replace(job, variant=variant).setup()) for name, variant in variants.items()}
    groups = {f"the grid {name}": {one.name: budgets[one.name] for one in grid} for name, grid in grids.items()}
    others = [record for record in records if record.variant not in variants]
    for record in records:
        if record.settings.cases != study.data_digest:
            raise _unlike(study, record, "the data")
        if record.variant in variants:
            _refuse_other_training(record, Job(study, variants[record.variant], record.site, record.seed), starts_runs)
    if others:
        earlier = {one.variant: budgets.get(one.variant) or _recorded_budget(study, one) for one in records}
        groups[f"what {study.folder} holds"] = earlier
    _refuse_unlike_budgets(groups)
    # Each held-out site has its own plan.
    shared = {site: _shared_digest(replace(job, site=site)) for site in {record.site for record in others}}
    for record in others:
        if record.settings.shared is None and starts_runs:
            raise _unlike(study, record, "the default recipe, which has changed since release 0.1.0")
        if record.settings.recipe != _recipe_name(study) or record.settings.shared not in (None, shared[record.site]):
            raise _unlike(study, record, "the task, the recipe or the options of the command")


def _is_new(job: Job) -> bool:
    folder = job.study.folder
    return not record_file(folder, job.name).exists() and not RunRecord.begun_in(run_folder(folder, job.name))


def _refuse_other_training(record: Record, job: Job, starts_runs: bool) -> None:
    # A run keeps the plan that it began with, but new runs get today's. They may join only if the two are the same.
    settings = job.setup(afresh=starts_runs).settings()
    if record.settings.config == _digest(settings):
        return
    # Another release may digest equal settings differently. The run's own record lists them.
    run = _finished_run(job.study, record)
    if run is None and record.settings.budget is None:
        raise _unchecked(job.study, record)
    if run is None:
        raise _unlike(job.study, record, "its settings")
    if changed := [name for name in run.changed_settings(settings) if name != "processes"]:
        raise _unlike(job.study, record, ", ".join(changed))


def _refuse_unlike_budgets(groups: Mapping[str, Mapping[str, str]]) -> None:
    """One grid may vary the budget on purpose. It then stands at its baseline's, or without one at any of its own."""
    stands_at = {
        name: {budgets[BASELINE]} if BASELINE in budgets else set(budgets.values()) for name, budgets in groups.items()
    }
    if not set.intersection(*stands_at.values()):
        listed = "; ".join(f"{name}: {' or '.join(sorted(budgets))}" for name, budgets in stands_at.items())
        raise InputError(
            f"One table would pool other settings: the budgets differ ({listed}). Choose another folder; or, to "
            "compare budgets, put the variants in one grid."
        )


def _recorded_budget(study: Study, record: Record) -> str:
    if record.settings.budget:
        return record.settings.budget
    run = _finished_run(study, record)
    if run is None or not _BUDGET_OPTIONS.issubset(run.settings):
        raise _unchecked(study, record)
    return _as_budget(run.settings["epochs"], run.settings["steps_per_epoch"])


def _finished_run(study: Study, record: Record) -> RunRecord | None:
    folder = run_folder(study.folder, _name(record))
    run = RunRecord.of(folder) if (folder / RUN_MARKER).exists() else None
    return run if run and run.finished else None


def _budget(setup: Setup) -> str:
    return _as_budget(setup.entries["train::trainer::max_epochs"], setup.entries["train::dataloader::steps_per_epoch"])


def _as_budget(epochs: object, steps_per_epoch: object) -> str:
    if isinstance(epochs, int) and isinstance(steps_per_epoch, int):
        return f"{epochs * steps_per_epoch} steps"
    return f"{epochs} epochs"


def _shared_digest(job: Job) -> str:
    """Without the budget, which is compared apart. An option for the method may not fit the default method."""
    options = {key: value for key, value in job.study.options.items() if option_id(key) not in _BUDGET_OPTIONS}
    plain = Job(replace(job.study, options={}), _NO_VARIANT, job.site, seed=0)
    common_entries = plain.setup().config.keys() - {"method"}
    common = {key: value for key, value in options.items() if option_id(key).split("::")[0] in common_entries}
    settings = replace(plain, study=replace(job.study, options=common)).setup(afresh=True).settings()
    return _digest([settings, {key: value for key, value in options.items() if key not in common}])


def _recipe_name(study: Study) -> str | None:
    return study.recipe and Path(study.recipe).stem


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:_DIGEST_LENGTH]


def _name(record: Record) -> str:
    return job_name(record.variant, record.site, record.seed)


def _unlike(study: Study, record: Record, difference: str) -> InputError:
    return InputError(
        f"{record_file(study.folder, _name(record))} was made with other settings or cases; it differs in "
        f"{difference}. Repeat its command, or choose another folder."
    )


def _unchecked(study: Study, record: Record) -> InputError:
    return InputError(
        f"{record_file(study.folder, _name(record))} is from an earlier dgseg, and only "
        f"{run_folder(study.folder, _name(record)) / RUN_MARKER} could show that its settings are this command's. "
        "Restore that file and name the record's grid, or choose another folder. Without DATA, the tables are rebuilt."
    )

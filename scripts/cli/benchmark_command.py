"""`dgseg benchmark`."""

from argparse import Namespace
from pathlib import Path

from ..benchmark.executors import run_jobs
from ..benchmark.figure import write_figure
from ..benchmark.grid import Job, Study, expand, read_grids
from ..benchmark.jobs import obstacle, run_job
from ..benchmark.pooling import digest_data, refuse_unlike_runs
from ..benchmark.records import record_file
from ..benchmark.tables import write_tables
from ..data.check import check_cases
from ..data.split import find_cases, match_site
from ..errors import InputError
from ..settings.overlays import load_task
from ..system.config_files import Config


def benchmark(options: Namespace, overrides: Config) -> None:
    folder, failures = Path(options.output).absolute(), []
    if options.data is not None:
        pending = _plan(options, overrides, folder)
        if options.dry_run:
            return
        outcomes = run_jobs(run_job, pending, options.executor, options.parallel, dict(options.submitit))
        failures = [f"  - {job.name}: {cause}" for job, cause in zip(pending, outcomes, strict=True) if cause]
    if not failures or (folder / "records").exists():
        print(write_tables(folder, options.protocol))
        write_figure(folder)
    if failures:
        raise InputError("\n".join([f"{len(failures)} runs failed; the same command tries them again.", *failures]))


def _plan(options: Namespace, overrides: Config, folder: Path) -> list[Job]:
    task, data = load_task(options.task), Path(options.data).absolute()
    cases = find_cases(data, task)
    sites = [match_site(site, cases) for site in options.sites] if options.sites else sorted({c.site for c in cases})
    grids = read_grids(options.grid)
    study = Study(folder, data, digest_data(check_cases(cases, task)), options.task, options.recipe, overrides)
    jobs = expand(study, grids, sites, options.seeds)
    refuse_unlike_runs(grids, jobs)
    pending = []
    for job in jobs:
        state = "finished" if record_file(folder, job.name).exists() else obstacle(job)
        print(f"{job.name}: {state or 'to run'}")
        if not state:
            pending.append(job)
    return pending

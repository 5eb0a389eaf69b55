"""Expanding grids into jobs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..settings.overlays import overlay_file
from ..system.config_files import Config, read_config
from ..system.files import StrPath
from ..training.setup import Setup, set_up
from .variants import Variant, option_id, read_variant

# The variants of each grid, by the grid's name.
Grids = dict[str, list[Variant]]
# What the benchmark itself sets, and where a user says it.
_SET_PER_JOB = {
    **dict.fromkeys(("seed", "train::trainer::seed", "train::dataloader::seed"), "--seeds"),
    **dict.fromkeys(("holdout", "split::holdout"), "--sites"),
    **dict.fromkeys(("dataset_dir", "split::dataset_dir"), "DATA"),
    **dict.fromkeys(("task", "task::_target_", "task::labels", "task::structures"), "--task"),
    "output_dir": "-o",
    "method": "a line of a --grid",
}


@dataclass(frozen=True)
class Study:
    """What all jobs of one command share.

    Attributes:
        options: those of the command line. A variant's own take precedence.
    """

    folder: Path
    data: Path
    data_digest: str
    task: str
    recipe: str | None
    options: Config


@dataclass(frozen=True)
class Job:
    """One training: a variant, a held-out site and a seed."""

    study: Study
    variant: Variant
    site: str
    seed: int

    @property
    def name(self) -> str:
        return job_name(self.variant.name, self.site, self.seed)

    @property
    def options(self) -> Config:
        return {**self.study.options, **self.variant.options, "seed": self.seed}

    def setup(self, afresh: bool = False) -> Setup:
        study = self.study
        run = run_folder(study.folder, self.name)
        texts: dict[str, StrPath] = {"dataset_dir": study.data, "output_dir": run, "holdout": self.site}
        return set_up(texts, study.task, study.recipe, self.variant.method, self.options, afresh)


def job_name(variant: str, site: str, seed: int) -> str:
    return f"{variant}/{re.sub(r'[/:*?<>|]', '_', site)}-seed{seed}"


def run_folder(folder: Path, job_name: str) -> Path:
    return folder / "runs" / job_name


def read_grids(names: Sequence[str]) -> Grids:
    grids = {}
    for name in names:
        lines = read_config(overlay_file("grid", name))
        if not lines:
            raise InputError(f"The grid {name} has no lines.")
        grids[name] = [read_variant(str(variant), line, f"The grid {name}") for variant, line in lines.items()]
    return grids


def distinct_variants(grids: Grids) -> dict[str, Variant]:
    """Grids may share a variant, which then runs once."""
    by_name: dict[str, Variant] = {}
    for variant in (variant for variants in grids.values() for variant in variants):
        if by_name.setdefault(variant.name, variant) != variant:
            raise InputError(f"Two grids define the variant {variant.name} differently.")
    return by_name


def expand(study: Study, grids: Grids, sites: Sequence[str], seeds: Sequence[int]) -> list[Job]:
    """Seed by seed, so that a stopped benchmark has whole tables as early as can be."""
    variants = distinct_variants(grids).values()
    for key in (key for options in (study.options, *(one.options for one in variants)) for key in options):
        if way := _SET_PER_JOB.get(option_id(key)):
            raise InputError(f"A benchmark sets {key} for each run. Use {way}.")
    return [
        Job(study, variant, site, seed)
        for seed in dict.fromkeys(seeds)
        for variant in variants
        for site in dict.fromkeys(sites)
    ]

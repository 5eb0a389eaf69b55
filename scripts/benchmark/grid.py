"""Expanding a grid into jobs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..settings.literal import refuse_programs
from ..settings.overlays import overlay_file
from ..system.config_files import Config, read_config

REFERENCE = "erm"
_SET_PER_JOB = {"seed": "--seeds", "holdout": "--sites", "dataset_dir": "DATA", "output_dir": "-o"}


@dataclass(frozen=True)
class Job:
    """One training: a variant, a held-out site and a seed."""

    variant: str
    site: str
    seed: int
    data: Path
    data_digest: str
    task: str
    recipe: str | None
    method: str
    options: Config

    @property
    def name(self) -> str:
        return f"{self.variant}/{re.sub(r'[/:*?<>|]', '_', self.site)}-seed{self.seed}"


def read_grids(names: Sequence[str]) -> dict[str, Config]:
    """Each variant's name, and its `method` with any options of train.yaml. Grids may share a variant."""
    variants: dict[str, Config] = {}
    for name in names:
        for variant, settings in read_config(overlay_file("grid", name)).items():
            if not (isinstance(settings, dict) and re.fullmatch(r"\w[\w.+-]*", str(variant))):
                raise InputError(f"The grid {name} needs lines like 'my_variant: {{method: erm, batch_size: 4}}'.")
            refuse_programs(settings, f"The grid {name}")
            if variants.setdefault(str(variant), settings) != settings:
                raise InputError(f"Two grids define the variant {variant} differently.")
    return variants


def expand(
    variants: dict[str, Config],
    sites: Sequence[str],
    seeds: Sequence[int],
    data: Path,
    data_digest: str,
    task: str,
    recipe: str | None,
    options: Config,
) -> list[Job]:
    """Seed by seed, so that a stopped benchmark has whole tables as early as can be."""
    jobs = []
    for seed in seeds:
        for variant, settings in variants.items():
            own = dict(settings)
            method = own.pop("method", "uncertainty")
            merged = {**options, **own}
            for key in merged.keys() & _SET_PER_JOB.keys():
                raise InputError(f"A benchmark sets {key} for each run. Use {_SET_PER_JOB[key]}.")
            jobs += [Job(variant, site, seed, data, data_digest, task, recipe, method, merged) for site in sites]
    return jobs

"""Finding a data set's cases, and splitting them by site and by case."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..model.task import Task
from ..system.files import StrPath
from .cases import Case
from .datalist import cases_in_datalist
from .folders import cases_in_folders


def find_cases(dataset: StrPath, task: Task) -> list[Case]:
    """The cases of a folder or a datalist, in a fixed order."""
    path = Path(dataset).expanduser().absolute()
    if not path.exists():
        raise InputError(f"There is no {path}.")
    cases = cases_in_folders(path, task) if path.is_dir() else cases_in_datalist(path)
    if not cases:
        other = "photographs need --task fundus or a task file" if task.is_volume else "volumes need another --task"
        raise InputError(
            f"Found no {task.kind}s in {path}. Looked for one folder per site, holding NAME with NAME_segmentation, "
            f"or image/NAME with mask/NAME. The task is {task.name}; {other}."
        )
    return sorted(cases, key=lambda case: (case.site, case.name, case.part))


def match_site(wanted: object, cases: Iterable[Case]) -> str:
    sites = sorted({case.site for case in cases})
    matches = [site for site in sites if site.casefold() == str(wanted).strip().casefold()]
    if len(matches) != 1:
        raise InputError(f"'{wanted}' does not name one site. The sites are: {', '.join(sites)}.")
    return matches[0]


def scored_cases(cases: list[Case], site: str) -> list[Case]:
    """The site's own test part if it has one, else all of it."""
    at_site = [case for case in cases if case.site == site]
    return [case for case in at_site if case.part == "test"] or at_site


class SiteSplit:
    """Leave one site out. Whole cases are assigned, before any slicing.

    Args:
        dataset_dir: a folder per site, or a datalist. None gives empty lists.
        task: says whether to look for volumes or photos.
        holdout: the site that is only scored; None trains on all, and scores the data's own test part.
        val_fraction: the share of each source site, rounded down, that is watched instead of trained on.
            A data set's own validation part takes its place. Test parts are never trained on.
    """

    def __init__(
        self, dataset_dir: StrPath | None, task: Task, holdout: object = None, val_fraction: float = 0.0
    ) -> None:
        if not 0 <= val_fraction < 1:
            raise InputError(f"val_fraction is {val_fraction}; it must be at least 0 and below 1.")
        self.task, self.val_fraction = task, val_fraction
        self.cases = [] if dataset_dir is None else find_cases(dataset_dir, task)
        self.holdout = None if holdout is None else match_site(holdout, self.cases)
        self._sources = [case for case in self.cases if case.site != self.holdout and case.part != "test"]
        if self.cases and not self.train:
            raise InputError(f"No case is left to train on{f' with {self.holdout} held out' if self.holdout else ''}.")

    @cached_property
    def _watched(self) -> set[Case]:
        watched = {case for case in self._sources if case.part == "validation"}
        if not watched:
            for site in {case.site for case in self._sources}:
                watched.update(_share([case for case in self._sources if case.site == site], self.val_fraction))
        return watched

    @property
    def train(self) -> list[dict[str, Any]]:
        return [case.as_item() for case in self._sources if case not in self._watched]

    @property
    def validation(self) -> list[dict[str, Any]]:
        return [case.as_item() for case in self._sources if case in self._watched]

    @property
    def test(self) -> list[dict[str, Any]]:
        """The held-out site's cases; without one, the test parts of all sites."""
        if self.holdout:
            return [case.as_item() for case in scored_cases(self.cases, self.holdout)]
        return [case.as_item() for case in self.cases if case.part == "test"]


def _share(cases: list[Case], fraction: float) -> list[Case]:
    """Up to that share of the cases, without parting a patient's scans."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.patient or case].append(case)
    chosen: list[Case] = []
    # By a hash of the name, so that every seed and method gets the same split.
    for group in sorted(groups.values(), key=lambda one: zlib.crc32(ascii(one[0].patient or one[0].name).encode())):
        if len(chosen) + len(group) <= int(len(cases) * fraction):
            chosen += group
    return chosen

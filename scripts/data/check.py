"""The data check: every problem at once, before any training."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from ..errors import InputError, blaming
from ..images.plausibility import check_image, has_placeholder_spacing
from ..images.reading import read_scan
from ..images.scan import Scan
from ..model.task import Task
from .cases import Case

_MAX_READERS = 4


@dataclass
class Finding:
    """What the check learnt about one case."""

    case: Case
    problems: list[str]
    fingerprint: str = ""
    label_checksum: int = 0
    spacing: tuple[float, ...] = ()
    structures_present: tuple[bool, ...] = ()

    @property
    def content(self) -> str:
        return f"{self.fingerprint}-{self.label_checksum:08x}-{'x'.join(map(str, self.spacing))}"


def check_cases(cases: Sequence[Case], task: Task) -> list[Finding]:
    """Read every case; raise one `InputError` that lists all that is wrong."""
    with ThreadPoolExecutor(min(_MAX_READERS, torch.get_num_threads())) as pool:
        findings = list(pool.map(lambda case: _inspect(case, task), cases))
    problems = [problem for finding in findings for problem in finding.problems] + _across_cases(findings, task)
    if problems:
        listed = "\n".join(f"  - {problem}" for problem in problems)
        raise InputError(f"The data has {len(problems)} problem{'s' * (len(problems) > 1)}:\n{listed}")
    return findings


def summarise(findings: Sequence[Finding], task: Task) -> str:
    lines = []
    for site in sorted({finding.case.site for finding in findings}):
        at_site = [finding for finding in findings if finding.case.site == site]
        parts = Counter(finding.case.part for finding in at_site if finding.case.part)
        line = f"{site}: {len(at_site)} cases" + "".join(f", {count} {part}" for part, count in sorted(parts.items()))
        if task.is_volume:
            low, high = np.percentile([finding.spacing for finding in at_site], [0, 100], axis=0)
            line += f"; pixels {low[0]:.2f}-{high[0]:.2f} mm, slices {low[2]:.1f}-{high[2]:.1f} mm"
        if empty := sum(not any(finding.structures_present) for finding in at_site):
            line += f"; {empty} with an empty label"
        lines.append(line)
    return "\n".join(lines)


def _inspect(case: Case, task: Task) -> Finding:
    finding = Finding(case, [])
    if case.fault:
        finding.problems.append(f"{case.image}: {case.fault}")
        return finding
    if case.label is None:
        finding.problems.append(f"{case.image}: it has no label")
    try:
        scan = read_scan(case.image)
    except InputError as error:
        finding.problems.append(str(error))
        return finding
    finding.fingerprint, finding.spacing = scan.fingerprint(), scan.slice_spacing
    for inspect in (_inspect_image, _inspect_label):
        try:
            inspect(finding, scan, task)
        except InputError as error:
            finding.problems.append(str(error))
    return finding


def _inspect_image(finding: Finding, scan: Scan, task: Task) -> None:
    with blaming(finding.case.image):
        check_image(scan, task)
        if task.is_volume and task.check_spacing and has_placeholder_spacing(scan):
            raise InputError(
                "its spacing of exactly 1 x 1 x 1 mm is implausible for so few slices, so its header was probably "
                "lost; if it is right, set check_spacing: false in the task"
            )


def _inspect_label(finding: Finding, scan: Scan, task: Task) -> None:
    if finding.case.label is None:
        return
    mask = finding.case.read_mask(scan, task)
    finding.label_checksum = zlib.crc32(mask.tobytes("F"))
    finding.structures_present = tuple(bool(structure.any()) for structure in task.to_structures(mask))


def _across_cases(findings: Sequence[Finding], task: Task) -> list[str]:
    copies, spellings = defaultdict(list), defaultdict(set)
    for finding in findings:
        spellings[finding.case.site.casefold()].add(finding.case.site)
        if finding.fingerprint:
            copies[finding.fingerprint].append(str(finding.case.image))
    problems = [f"{' and '.join(paths)}: they are the same image" for paths in copies.values() if len(paths) > 1]
    problems += [f"one site is spelt {' and '.join(sorted(ways))}" for ways in spellings.values() if len(ways) > 1]
    if present := [finding.structures_present for finding in findings if finding.structures_present]:
        seen = np.any(present, axis=0)
        problems += [
            f"no label holds any {name}" for name, found in zip(task.structures, seen, strict=True) if not found
        ]
    return problems

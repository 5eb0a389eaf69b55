"""The data check: every problem at once, before any training."""

import zlib
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from ..errors import InputError, blaming
from ..images.likeness import likeness
from ..images.names import kind_of
from ..images.own_masks import is_unedited_own_mask
from ..images.plausibility import check_image, has_placeholder_spacing, refuse_turned_tiff
from ..images.reading import read_scan
from ..images.scan import Scan
from ..images.slice_order import slice_order_doubts
from ..model.task import Task
from .cases import Case
from .dataset_json import compare_with_task, descriptions_of
from .declarations import declared_for, how_to_declare
from .findings import Finding, problems_across
from .labels.enclosures import enclosures
from .labels.slicer import is_submitted

_MAX_READERS = 4
_SHOWN_REPEATS = 5


def check_cases(cases: Sequence[Case], task: Task) -> list[Finding]:
    """Read every case; raise one `InputError` that lists all that is wrong."""
    with ThreadPoolExecutor(min(_MAX_READERS, torch.get_num_threads())) as pool:
        findings = list(pool.map(lambda case: inspect_case(case, task), cases))
    problems = [problem for finding in findings for problem in finding.problems] + problems_across(findings, task)
    for description in descriptions_of(cases):
        try:
            notes = compare_with_task(description, task)
        except InputError as error:
            problems.append(str(error))
        else:
            for finding in findings:
                if finding.case.label and finding.case.label.absolute().is_relative_to(description.parent):
                    finding.notes += notes
    if problems:
        listed = "\n".join(f"  - {problem}" for problem in problems)
        raise InputError(f"The data has {len(problems)} problem{'s' * (len(problems) > 1)}:\n{listed}")
    return findings


def summarise(findings: Sequence[Finding], task: Task) -> str:
    lines = [f"Layout: {layout}" for layout in sorted({finding.case.layout for finding in findings}) if layout]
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
    notes = Counter(note for finding in findings for note in dict.fromkeys(finding.notes))
    lines += [f"{note} ({count} of {len(findings)} cases)." for note, count in notes.items()]
    if repeats := [f"{one.looks_like.name} and {one.case.name}" for one in findings if one.looks_like]:
        lines.append(
            "These seem to show one subject twice, which flatters a score if the split parts them: "
            f"{'; '.join(repeats[:_SHOWN_REPEATS])} ({len(repeats)} in all)."
        )
    return "\n".join(lines)


def inspect_case(case: Case, task: Task) -> Finding:
    finding = Finding(case, [])
    if case.fault:
        finding.problems.append(f"{case.image}: {case.fault}")
        return finding
    if case.label is None:
        finding.problems.append(f"{case.image}: it has no label")
    try:
        scan = read_scan(case.source)
    except InputError as error:
        finding.problems.append(str(error))
        return finding
    finding.fingerprint, finding.likeness, finding.spacing = scan.fingerprint(), likeness(scan), scan.slice_spacing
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
        doubts = [*scan.doubts, *(slice_order_doubts(scan) if task.is_volume else ())]
        if doubts and not declared_for(finding.case.image).images_are_right:
            raise InputError(
                f"{'; '.join(doubts)}. Export it again or leave it out; or, if it is right as it is, "
                f"{how_to_declare('images_are_right: true')}"
            )


def _inspect_label(finding: Finding, scan: Scan, task: Task) -> None:
    label = finding.case.label
    if label is None:
        return
    # Whoever submits a mask in MONAI Label has looked at it and vouches for it.
    if not is_submitted(label) and is_unedited_own_mask(label):
        raise InputError(
            f"{label}: dgseg predicted this mask and nobody has edited it, so it is not the truth. "
            "Correct it and save it in a labelling tool, or give the case's true label"
        )
    if scan.is_photo and kind_of(label) != "photo":
        refuse_turned_tiff(scan, finding.case.image)
    reading = finding.case.read_label(scan, task)
    if reading.doubt:
        raise InputError(f"{label}: {reading.doubt}")
    mask, finding.notes = reading.mask, reading.notes
    finding.label_checksum = zlib.crc32(mask.tobytes("F"))
    finding.structures_present = tuple(bool(structure.any()) for structure in task.to_structures(mask))
    values = set(np.unique(mask[mask > 0]).tolist())
    finding.labels_present = frozenset(name for name, value in task.label_values.items() if value in values)
    finding.enclosures = enclosures(mask, scan, task)

"""What the data check learns about each case, and the problems that show only when cases are compared."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..images.likeness import copies_among
from ..images.reading import read_scan
from ..model.task import Task
from .cases import Case
from .declarations import declared_for, how_to_declare
from .second_takes import is_second_take

# A rare class may miss a small site by chance. Below this chance, the site's labels are in doubt.
_LIKELY_BY_CHANCE = 0.25
# An arrangement of two labels is the usual one if this share of the cases that hold both have it.
_USUAL_SHARE = 0.7


@dataclass
class Finding:
    """A case, with what is wrong with it and what recognises it again.

    Attributes:
        fingerprint: equal for exact copies of the image.
        likeness: recognises altered copies too; see `images.likeness`.
        enclosures: the (outer, inner) labels of which the one surrounds the other.
        looks_like: another case of its site that seems to show the same subject, without being a copy.
        notes: what is no problem, but should be known.
    """

    case: Case
    problems: list[str]
    fingerprint: str = ""
    label_checksum: int = 0
    spacing: tuple[float, ...] = ()
    structures_present: tuple[bool, ...] = ()
    likeness: str = field(default="", repr=False)
    labels_present: frozenset[str] = frozenset()
    enclosures: frozenset[tuple[str, str]] = frozenset()
    looks_like: Case | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def content(self) -> str:
        """Stored runs compare this when they resume, so its form must not change."""
        return f"{self.fingerprint}-{self.label_checksum:08x}-{'x'.join(map(str, self.spacing))}"


def problems_across(findings: Sequence[Finding], task: Task) -> list[str]:
    """Also sets `looks_like` on the findings."""
    spellings = defaultdict(set)
    for finding in findings:
        spellings[finding.case.site.casefold()].add(finding.case.site)
    labelled = [finding for finding in findings if finding.structures_present]
    return [
        *_copies([finding for finding in findings if finding.fingerprint]),
        *(f"one site is spelt {' and '.join(sorted(ways))}" for ways in spellings.values() if len(ways) > 1),
        *_structures_nowhere(labelled, task),
        *_labels_missing_at_a_site(labelled, task),
        *_swapped_labels(labelled, task),
    ]


def _copies(findings: Sequence[Finding]) -> Iterator[str]:
    equal = defaultdict(list)
    for finding in findings:
        equal[finding.fingerprint].append(finding)
    for same in equal.values():
        if len(same) > 1:
            yield f"{' and '.join(str(finding.case.image) for finding in same)}: they are the same image"
    distinct = [same[0] for same in equal.values()]
    reported = set()
    for earlier, later in copies_among([finding.likeness for finding in distinct]):
        if later in reported:
            continue
        first, second = distinct[earlier].case, distinct[later].case
        both = f"{first.image} and {second.image}"
        if first.site == second.site and _may_look_alike(first, second):
            if not first.patient or first.patient != second.patient:
                distinct[later].looks_like = first
            continue
        reported.add(later)
        way_out = f"; or, if they are two scans, {how_to_declare('look_alikes: true')}"
        yield (
            f"{both}: they are the same image, rescaled, cropped or saved another way. "
            f"Leave one out{way_out if first.site == second.site else ''}"
        )


def _may_look_alike(first: Case, second: Case) -> bool:
    return declared_for(second.image).look_alikes or is_second_take(read_scan(first.source), read_scan(second.source))


def _is_declared_absent(label: str, findings: Sequence[Finding]) -> bool:
    return all(finding.case.label and label in declared_for(finding.case.label).absent for finding in findings)


def _structures_nowhere(findings: Sequence[Finding], task: Task) -> Iterator[str]:
    for index, (structure, labels) in enumerate(task.structures.items()):
        is_found = any(finding.structures_present[index] for finding in findings)
        if not is_found and not all(_is_declared_absent(label, findings) for label in labels):
            declaration = how_to_declare(f"absent: [{', '.join(labels)}]")
            yield f"no label holds any {structure}. Correct the task's labels; or, if there is none, {declaration}"


def _labels_missing_at_a_site(findings: Sequence[Finding], task: Task) -> Iterator[str]:
    sites = defaultdict(list)
    for finding in findings:
        sites[finding.case.site].append(finding)
    for label in list(task.labels)[1:]:
        holding = Counter(finding.case.site for finding in findings if label in finding.labels_present)
        elsewhere = sum(len(sites[site]) for site in holding)
        for site, at_site in sites.items():
            if not holding or site in holding:
                continue
            chance = (1 - holding.total() / elsewhere) ** len(at_site)
            if chance < _LIKELY_BY_CHANCE and not _is_declared_absent(label, at_site):
                declaration = how_to_declare(f"absent: [{label}]", "the site's folder")
                yield (
                    f"site {site} has no {label} at all, while {holding.total()} of {elsewhere} cases elsewhere do, so "
                    f"its values may mean something else. Correct its labels or leave it out; or, if it truly has "
                    f"none, {declaration}"
                )


def _swapped_labels(findings: Sequence[Finding], task: Task) -> Iterator[str]:
    enclosures = Counter(pair for finding in findings for pair in finding.enclosures)
    for outer, inner in sorted(enclosures):
        with_both = sum({outer, inner} <= finding.labels_present for finding in findings)
        if task.is_nested(outer, inner):
            usual = f"the {task.name} task has the {outer} inside"
        elif enclosures[inner, outer] >= _USUAL_SHARE * with_both and not task.is_nested(inner, outer):
            usual = f"{enclosures[inner, outer]} other cases have the {outer} inside"
        else:
            continue
        for label in (finding.case.label for finding in findings if (outer, inner) in finding.enclosures):
            if label and outer not in declared_for(label).may_surround:
                yield (
                    f"{label}: its {outer} surrounds its {inner}, while {usual}, so the two look swapped. Swap them in "
                    f"the file; or, if it is right, {how_to_declare(f'may_surround: [{outer}]')}"
                )

"""Telling the folders of sites from those of patients. The answer decides what can be held out."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from statistics import median

from ..errors import InputError
from .declarations import declared_for, how_to_declare

_MOST_TINY_SITES = 6
_FEW_SCANS, _MOST_SCANS_OF_A_PATIENT = 3, 8
_SHOWN_FOLDERS = 3
_NUMBERED = re.compile(r"(?!site|domain|cent|hosp).*\d|.*_json$", re.IGNORECASE)
_SITE_WORD = re.compile(r"site|domain|cent|hosp|clinic|inst|vendor|scanner|cohort|data|task|source", re.IGNORECASE)
_PERSON = re.compile(
    r"(p|pt|pid|id|eye|(.*[-_ ])?(pat|case|sub|subj|mrn|anon))[-_ ]?\d|(.*[-_ ])?(patient|subject|participant)[^s]",
    re.IGNORECASE,
)
# As the name of a folder, C1 may as well be a centre.
_SHORT_CASE = re.compile(r"c\d", re.IGNORECASE)
_ABBREVIATION = re.compile(r"[A-Z]{1,6}|[a-z]")
# What tells one patient's scans apart: a sequence, a side, a visit or a date.
_SCAN_OF_A_PATIENT = re.compile(
    r"(?<![a-z])(t[12]w?|adc|dwi|flair|left|right|l|r|od|os|baseline|follow-?_?up|fu|visit|ses|session|pre|post|before"
    r"|after|first|second|early|later?|rescan|repeat|tp|timepoint|week|month|year|frame|ed|es|series|study)(?![a-z])"
    r"|(?<!\d)(19|20)\d\d[-_]?[01]\d(?:[-_]?[0-3]\d)?(?!\d)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SiteLevel:
    """Which folder level names the site.

    Attributes:
        depth: -1 if the data's own folder does.
        description: what the folders were taken for.
        groups_patients: the level below holds patients with several scans, which the split must keep together.
    """

    depth: int
    description: str
    groups_patients: bool = False


def find_site_level(cases: Sequence[tuple[tuple[str, ...], str]], root: Path) -> SiteLevel:
    """Judge the first level at which the cases' folders differ. A case is its folders and its stem."""
    paths = [folders for folders, _ in cases]
    depth = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))
    scans = defaultdict(list)
    for folders, stem in cases:
        scans["".join(folders[depth : depth + 1])].append("/".join([*folders[depth + 1 :], stem]))
    if not any(scans):
        return SiteLevel(depth - 1, "one site")
    declared = declared_for(root.joinpath(*paths[0][:depth])).folders
    is_numbered_or_many = all(map(_NUMBERED.match, scans)) or len(scans) > _MOST_TINY_SITES
    if declared is None and is_numbered_or_many and len(cases) < 2 * len(scans):
        return SiteLevel(depth - 1, "one site, with a folder per case")
    meaning = declared or _judge(scans, is_numbered_or_many)
    if meaning is None:
        raise InputError(
            f"The folders {', '.join(sorted(filter(None, scans))[:_SHOWN_FOLDERS])} in {root} may be sites or "
            f"patients, and that decides the split. To settle it, {how_to_declare('folders: sites', root)}, "
            'or "folders: patients".'
        )
    if meaning == "sites":
        return SiteLevel(depth, "a folder per site")
    return SiteLevel(depth - 1, "one site, with a folder per patient", groups_patients=True)


def _judge(scans: Mapping[str, list[str]], is_numbered_or_many: bool) -> str | None:
    """Whether they are "sites" or "patients", by their names and those of their scans; None in doubt."""
    if all(map(_SITE_WORD.search, scans)):
        return "sites"
    own_names = [name.removeprefix(folder).lstrip("_- ") for folder, names in scans.items() for name in names]
    hold_people = all(_PERSON.match(name) or _SHORT_CASE.match(name) for name in own_names)
    are_small = median(map(len, scans.values())) <= _MOST_SCANS_OF_A_PATIENT
    if all(map(_PERSON.match, scans)):
        if not hold_people:
            return "patients"
        return None if are_small else "sites"
    if hold_people or not are_small:
        return "sites"
    # Below a site, a folder for each patient would come before the scan's own name.
    hold_one_patient = all(_SCAN_OF_A_PATIENT.search(name.partition("/")[0]) for name in own_names)
    if is_numbered_or_many and hold_one_patient:
        return "patients"
    if all(map(_ABBREVIATION.fullmatch, scans)):
        return "sites"
    # A folder per surname, with a visit or two in each, gives no other sign of what it is.
    are_tiny = 1 < median(map(len, scans.values())) <= _FEW_SCANS
    return None if is_numbered_or_many or hold_one_patient or are_tiny else "sites"

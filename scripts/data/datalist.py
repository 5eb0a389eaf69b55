"""Reading a Decathlon-style datalist."""

import json
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError, nearest
from ..model.provenance import UNNAMED_SITE
from .cases import PARTS, Case


def cases_in_datalist(path: Path) -> list[Case]:
    """The labelled items; paths are relative to the file. Either all of them name a site, or none."""
    try:
        content = json.loads(path.read_bytes())
    except UnicodeDecodeError:
        raise InputError(f"{path} is in a legacy encoding. Save it as UTF-8.") from None
    except ValueError as error:
        hint = " Write paths with / or \\\\." if "escape" in str(error) else ""
        raise InputError(f"{path} is not a JSON datalist: {error}.{hint}") from None
    sections = _lower_keys(content) if isinstance(content, dict) else {"training": content}
    if not any(isinstance(sections.get(name), list) for name, part in PARTS.items() if part == "train"):
        raise InputError(f'{path} needs a "training" list of {{"image": ..., "label": ..., "site": ...}} items.')
    items = []
    for section, part in PARTS.items():
        entries = [_lower_keys(entry) if isinstance(entry, dict) else {} for entry in sections.get(section) or ()]
        # A test list with no labels at all is normal in a challenge download.
        if part == "test" and not any(item.get("label") for item in entries):
            continue
        for number, item in enumerate(entries, start=1):
            if not isinstance(item.get("image"), str):
                raise InputError(f'{path}: item {number} of "{section}" has no "image" path.{nearest("image", item)}')
            items.append((item, part, _text(item.get("site"))))
    sites = [site for _, _, site in items]
    if any(sites) and not all(sites):
        raise InputError(f'{path}: {items[sites.index("")][0]["image"]} has no "site", though other items have one.')
    cases = [
        Case.from_item(
            {
                "image": _locate(path, item["image"]),
                "label": _text(item.get("label")) and _locate(path, item["label"]),
                "site": site or UNNAMED_SITE,
                "part": "" if part == "train" else part,
                "layout": "a datalist",
                "patient": _text(item.get("patient")),
            }
        )
        for item, part, site in items
    ]
    _refuse_parted_patients(cases, path)
    return _with_distinct_names(cases)


def _refuse_parted_patients(cases: list[Case], path: Path) -> None:
    """Each site numbers its own patients, so only those of one site are compared."""
    parts = defaultdict(set)
    for case in (case for case in cases if case.patient):
        parts[case.site, case.patient].add(case.part or "training")
    for (_, patient), found in parts.items():
        if len(found) > 1:
            raise InputError(
                f"{path}: patient {patient} is in the {' and the '.join(sorted(found))} list, which would flatter the "
                "scores. Put all of a patient's scans in one list."
            )


def _lower_keys(entry: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in entry.items()}


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _locate(datalist: Path, written: object) -> Path:
    return datalist.parent / Path(_text(written).replace("\\", "/")).expanduser()


def _with_distinct_names(cases: list[Case]) -> list[Case]:
    """`p1/anat/t2` and `p2/anat/t2` take the folders that tell them apart into their name."""
    folders = defaultdict(list)
    for case in cases:
        folders[case.site, case.name].append(case.image.parent)
    shared = {key: os.path.commonpath(paths) for key, paths in folders.items()}
    return [
        replace(case, name=(case.image.parent.relative_to(shared[case.site, case.name]) / case.name).as_posix())
        for case in cases
    ]

"""Matching another tool's masks to cases."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..data.cases import Case
from ..errors import InputError
from ..images import names


def match_predictions(folder: Path, cases: Sequence[Case], every_case: Sequence[Case], kind: str) -> list[Path]:
    """For each case, the one mask named after it, with or without an ending such as `_seg`.

    Where several files have the name, or several sites do, the folders above must tell them apart.
    """
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    by_stem = defaultdict(list)
    for file in names.walk_files(folder.absolute()):
        if names.image_suffix(file) and names.kind_of(file) == kind and not names.is_derived_map(file):
            by_stem[_case_stem(file)].append(file)
    sites = {case.site.lower() for case in every_case}
    sharing = Counter(name for _, name in {(case.site, case.name.lower()) for case in cases})

    def folders(file: Path) -> set[str]:
        return {part.lower() for part in file.parent.relative_to(folder.absolute().parent).parts}

    matches, problems = [], []
    for case in cases:
        *case_folders, _ = case.name.lower().split("/")
        # A mask under no site's folder will do, unless two of the scored sites could claim it.
        fitting_sites = [{case.site.lower()}]
        if sharing[case.name.lower()] == 1:
            fitting_sites.append(set())
        found = [
            file
            for file in by_stem[_case_stem(case.image)]
            if not any(given and given.exists() and file.samefile(given) for given in (case.image, case.label))
            and {*case_folders} <= folders(file)
            and sites & folders(file) in fitting_sites
        ]
        if len(found) > 1:
            found = [file for file in found if case.part in folders(file)] or found
        if len(found) != 1:
            problems.append(f"{case.site}/{case.name}: " + (", ".join(map(str, found)) or "no mask"))
        matches += found
    if problems:
        listed = "\n".join(f"  - {problem}" for problem in problems)
        raise InputError(
            f"Each case needs exactly one mask in {folder}, under its site's folder if sites share names. "
            f"Use --site to score one site.\n{listed}"
        )
    return matches


def _case_stem(file: Path) -> str:
    return names.annotated_stem(file).lower().removesuffix("_pred").removesuffix("_0000")

"""Finding labelled cases in a tree of folders."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePath

from ..images import names
from ..images.dicom.series import find_series
from .cases import PARTS, Case

_IMAGE_FOLDERS = frozenset({"image", "images", "imagestr", "imagests", "img", "imgs"})
_PARTS = {**PARTS, "imagests": "test", "labelsts": "test"}
_CROPS_FOLDER = "rois"
_MOST_TINY_SITES = 6
_CASE_FOLDER = re.compile(r"(?!site|domain|cent|hosp).*\d", re.IGNORECASE)


@dataclass
class _Pair:
    folders: tuple[str, ...] = ()
    part: str = ""
    images: list[Path] = field(default_factory=list)
    labels: list[Path] = field(default_factory=list)


def cases_in_folders(root: Path, kind: str) -> list[Case]:
    """Pair images with labels anywhere below `root`; docs/data.md lists the layouts."""
    pairs: dict[tuple[str, ...], _Pair] = defaultdict(_Pair)
    for path in _candidates(root, kind):
        folders, part, stem, is_label = _interpret(path.relative_to(root))
        pair = pairs[(*(folder.lower() for folder in folders), part, stem.lower())]
        pair.folders, pair.part = folders, part
        (pair.labels if is_label else pair.images).append(path)
    _adopt_bare_labels(pairs)
    # A test part with no labels at all is normal in a challenge download.
    scored = {pair.folders[:1] for pair in pairs.values() if pair.labels and pair.part == "test"}
    kept = [pair for pair in pairs.values() if pair.part != "test" or pair.folders[:1] in scored]
    depth = _site_depth([pair.folders for pair in kept])
    return [_as_case(pair, depth, root) for pair in kept]


def _candidates(root: Path, kind: str) -> list[Path]:
    files = list(names.walk_files(root))
    results = [folder for folder in {file.parent for file in files} if (folder / names.RESULTS_MARKER).is_dir()]
    results = [folder for folder in results if folder != root and not _holds_inputs(folder, files)]
    files = [file for file in files if not any(file.is_relative_to(folder) for folder in results)]
    found = [f for f in files if names.image_suffix(f) and names.kind_of(f) == kind and not names.is_derived_map(f)]
    if kind == "volume":
        series, _ = find_series(file for file in files if not names.image_suffix(file))
        found += sorted({one.files[0].parent for one in series if not one.not_a_volume} - {root})
    # DoFE's download keeps uncropped photographs beside the crops that the benchmark uses.
    cropped = {parent.parent for path in found for parent in path.parents if parent.name.lower() == _CROPS_FOLDER}
    return [
        path
        for path in found
        if cropped.isdisjoint(path.parents) or any(parent.name.lower() == _CROPS_FOLDER for parent in path.parents)
    ]


def _holds_inputs(folder: Path, files: list[Path]) -> bool:
    return any(
        names.image_suffix(file) and names.labelled_stem(file) is None and not names.is_derived_map(file)
        for file in files
        if file.is_relative_to(folder)
    )


def _interpret(relative: PurePath) -> tuple[tuple[str, ...], str, str, bool]:
    """The folders that name a site or a case, the data set's own part, the case's stem, and if it is a label."""
    folders, part, in_label_folder = [], "", False
    for folder in relative.parent.parts:
        lower = folder.lower()
        part = _PARTS.get(lower, part)
        in_label_folder |= lower in names.LABEL_FOLDERS
        is_layout = lower in _PARTS or lower in _IMAGE_FOLDERS or lower in names.LABEL_FOLDERS
        # MONAI Label keeps accepted labels in labels/final.
        if not (is_layout or lower == _CROPS_FOLDER or (in_label_folder and lower == "final")):
            folders.append(folder)
    labelled = names.labelled_stem(relative)
    stem = names.stem(relative) if labelled is None else labelled
    if relative.parent.name.lower() in ("imagestr", "imagests"):
        stem = stem.removesuffix("_0000")  # nnU-Net's channel number
    return tuple(folders), part, stem, in_label_folder or labelled is not None


def _adopt_bare_labels(pairs: dict[tuple[str, ...], _Pair]) -> None:
    """A file called only `label` or `mask` belongs to the one image in its folder."""
    by_folder = defaultdict(list)
    for key in pairs:
        by_folder[key[:-1]].append(key)
    for folder, keys in by_folder.items():
        bare = (*folder, "")
        if bare in keys and len(keys) == 2:
            keys.remove(bare)
            pairs[keys[0]].labels += pairs.pop(bare).labels


def _site_depth(folders: list[tuple[str, ...]]) -> int:
    """Which folder level names the site: the first that differs, unless that is about one folder per case."""
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))))
    below = [path[shared : shared + 1] for path in folders]
    numbered = all(_CASE_FOLDER.match("".join(name)) for name in below)
    one_per_case = len(below) < 2 * len(set(below)) and (numbered or len(set(below)) > _MOST_TINY_SITES)
    return shared - 1 if one_per_case or not any(below) else shared


def _as_case(pair: _Pair, depth: int, root: Path) -> Case:
    image = (pair.images or pair.labels)[0]
    has_site_folder = 0 <= depth < len(pair.folders)
    site = pair.folders[depth] if has_site_folder else root.resolve().name
    name = "/".join([*pair.folders[depth + 1 :], names.stem(image)])
    fault = ""
    if not pair.images:
        fault = "this label has no image of the same name"
    elif len(pair.images) > 1 or len(pair.labels) > 1:
        fault = "several files claim this case: " + ", ".join(path.name for path in pair.images + pair.labels)
    return Case(site, name, image, next(iter(pair.labels), None), pair.part, fault)

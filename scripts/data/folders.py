"""Pairing the images and labels in a tree of folders."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from ..images import names
from ..images.dicom.opening import SUFFIXES as DICOM_SUFFIXES
from ..images.dicom.series import DicomSeries
from ..images.own_masks import is_unedited_own_mask
from ..model.task import Task
from .candidates import CROPS_FOLDER, Candidates, find_candidates
from .cases import PARTS, Case
from .labels.mask_pictures import LABELME_NAMES, VOC_MASK_FOLDERS
from .labels.slicer import is_submitted, submitted_segments
from .sites import SiteLevel, find_site_level

_NNUNET_IMAGE_FOLDERS = ("imagestr", "imagests")
_IMAGE_FOLDERS = frozenset({"image", "images", "img", "imgs", "jpegimages", *_NNUNET_IMAGE_FOLDERS})
_LABEL_FOLDERS = names.LABEL_FOLDERS | VOC_MASK_FOLDERS
_PARTS = {**PARTS, "imagests": "test", "labelsts": "test"}
_LATER_CHANNEL = re.compile(r"_000[1-9]$")


class _Key(NamedTuple):
    """What an image and its label have in common, in lower case."""

    folders: tuple[str, ...]
    part: str
    stem: str


@dataclass
class _Pair:
    """The files that claim one case.

    Attributes:
        spare_labels: DICOM SEGs, and volumes that outline photographs. They count where there is no other label.
        series: the image, if it is DICOM.
    """

    folders: tuple[str, ...] = ()
    part: str = ""
    stem: str = ""
    images: list[Path] = field(default_factory=list)
    labels: list[Path] = field(default_factory=list)
    spare_labels: list[Path] = field(default_factory=list)
    series: DicomSeries | None = None
    fault: str = ""

    @property
    def has_label(self) -> bool:
        return bool(self.labels or self.spare_labels)

    def adopt_labels(self, other: "_Pair") -> None:
        self.labels += other.labels
        self.spare_labels += other.spare_labels


class _Pairs(dict[_Key, _Pair]):
    def __init__(self, root: Path) -> None:
        self.root = root
        self._interpreted: dict[Path, tuple[tuple[str, ...], str, str, bool]] = {}

    def key(self, path: Path) -> _Key:
        folders, part, stem, _ = self.interpret(path)
        return _Key(tuple(folder.lower() for folder in folders), part, stem.lower())

    def is_label(self, path: Path) -> bool:
        return self.interpret(path)[3]

    def claimed_by(self, path: Path) -> _Pair:
        pair = self.setdefault(self.key(path), _Pair())
        pair.folders, pair.part, _, is_label = self.interpret(path)
        if not (is_label and pair.stem):
            pair.stem = names.stem(_without_dicom_suffix(path))
        return pair

    def interpret(self, path: Path) -> tuple[tuple[str, ...], str, str, bool]:
        if path not in self._interpreted:
            relative = Path(path.name) if path == self.root else path.relative_to(self.root)
            self._interpreted[path] = _interpret(_without_dicom_suffix(relative))
        return self._interpreted[path]


def cases_in_folders(root: Path, task: Task) -> list[Case]:
    """Pair images with labels anywhere below `root`; docs/data.md lists the layouts."""
    pairs = _pair_by_name(find_candidates(root, task.kind), root, task.kind)
    _adopt_labels_of_folders(pairs, task)
    _drop_unlabelled_dicom(pairs, task)
    _adopt_bare_labels(pairs)
    _mark_channels(pairs)
    # Stray spare labels are no fault in data that does not use their kind.
    uses_spares = any(pair.images and not pair.labels for pair in pairs.values()) and task.is_volume
    found = [pair for pair in pairs.values() if pair.images or pair.labels or uses_spares]
    # A test part with no labels at all is normal in a challenge download.
    scored = {pair.folders[:1] for pair in found if pair.has_label and pair.part == "test"}
    kept = [pair for pair in found if pair.part != "test" or pair.folders[:1] in scored]
    # A stray label must not pass for a site.
    placed = [pair for pair in kept if pair.images] or kept
    level = find_site_level([(pair.folders, pair.stem) for pair in placed], root)
    layout = "; ".join([level.description, *_tools(pair for pair in kept if pair.images)])
    return [_as_case(pair, level, root, layout) for pair in kept]


def _pair_by_name(found: Candidates, root: Path, kind: str) -> _Pairs:
    pairs = _Pairs(root)
    for file in found.files:
        if names.kind_of(file) == kind:
            pair = pairs.claimed_by(file)
            (pair.labels if pairs.is_label(file) else pair.images).append(file)
        elif kind == "photo" and pairs.is_label(file):
            pairs.claimed_by(file).spare_labels.append(file)
    for path, series in found.series.items():
        pair = pairs.claimed_by(path)
        if pairs.is_label(path):
            pair.labels.append(path)
        elif kind == "volume" or not pair.images:  # a photograph is often kept beside the DICOM file that it came from
            pair.images.append(path)
            pair.series = series
    for file, drawn_on in found.segmentations.items():
        # An export gives every series a folder, so the name of a SEG may be on that.
        by_name = file.parent if pairs.key(file) not in pairs and pairs.is_label(file.parent) else file
        pairs.claimed_by(drawn_on or by_name).spare_labels.append(file)
    for file in found.unreadable:
        if pairs.key(file) in pairs:
            pair = pairs.claimed_by(file)
            if pairs.is_label(file):
                pair.spare_labels.append(file)
            elif not pair.images:
                pair.images.append(file)
    return pairs


def _without_dicom_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in DICOM_SUFFIXES else path


def _interpret(relative: PurePath) -> tuple[tuple[str, ...], str, str, bool]:
    """The folders that name a site or a case, the data set's own part, the case's stem, and if it is a label."""
    folders, part, in_label_folder = [], "", False
    for folder in relative.parent.parts:
        lower = folder.lower()
        part = _PARTS.get(lower, part)
        in_label_folder |= lower in _LABEL_FOLDERS
        is_layout = lower in _PARTS or lower in _IMAGE_FOLDERS or lower in _LABEL_FOLDERS
        # MONAI Label keeps accepted labels in labels/final.
        if not (is_layout or lower == CROPS_FOLDER or (in_label_folder and lower == "final")):
            folders.append(folder)
    labelled = names.labelled_stem(relative)
    stem = names.stem(relative) if labelled is None else labelled
    if relative.parent.name.lower() in _NNUNET_IMAGE_FOLDERS:
        stem = stem.removesuffix("_0000")  # nnU-Net's channel number
    return tuple(folders), part, stem, in_label_folder or labelled is not None


def _adopt_labels_of_folders(pairs: _Pairs, task: Task) -> None:
    """A label named after a DICOM folder, or lying in it without a name, is that of the one series there that fits."""
    by_folder = defaultdict(list)
    for pair in pairs.values():
        if pair.series:
            by_folder[pair.series.files[0].parent].append((pair, pair.series.reason_to_skip(task.axial_t2)))
    for folder, in_folder in by_folder.items():
        fitting = [pair for pair, reason_to_skip in in_folder if not reason_to_skip or len(in_folder) == 1]
        if len(fitting) != 1 or fitting[0].labels:
            continue
        for key in (pairs.key(folder), pairs.key(folder / "label")):
            if key in pairs and not pairs[key].images:
                fitting[0].adopt_labels(pairs.pop(key))
                fitting[0].folders, fitting[0].stem = pairs.interpret(folder)[0], folder.name


def _drop_unlabelled_dicom(pairs: _Pairs, task: Task) -> None:
    """An export holds a study's other series too, and a folder of pictures may keep their DICOM originals."""
    labels_dicom = any(pair.series and pair.has_label for pair in pairs.values())
    has_other_images = any(pair.images and not pair.series for pair in pairs.values())
    awaiting = {key[:2] for key, pair in pairs.items() if not (key.stem or pair.images)}
    for key, pair in list(pairs.items()):
        if pair.series and not pair.has_label:
            is_original = not task.is_volume and has_other_images and not labels_dicom
            is_other_series = pair.series.reason_to_skip(task.axial_t2) and (labels_dicom or key[:2] not in awaiting)
            if is_original or is_other_series or (pair.images == [pairs.root] and has_other_images):
                del pairs[key]


def _adopt_bare_labels(pairs: _Pairs) -> None:
    """A file called only `label` or `mask` belongs to the one image in its folder."""
    by_folder = defaultdict(list)
    for key, pair in pairs.items():
        if pair.images or pair.labels or not key.stem:
            by_folder[key.folders, key.part].append(key)
    for folder, keys in by_folder.items():
        bare = _Key(*folder, "")
        if bare in keys and len(keys) == 2:
            keys.remove(bare)
            pairs[keys[0]].adopt_labels(pairs.pop(bare))


def _mark_channels(pairs: _Pairs) -> None:
    """nnU-Net's NAME_0001 is a further channel of NAME_0000, not a case without a label."""
    for key, pair in list(pairs.items()):
        first = pairs.get(key._replace(stem=_LATER_CHANNEL.sub("", key.stem)))
        if first and first is not pair and first.stem.endswith("_0000") and pair.images and not pair.has_label:
            first.fault = (
                f"its case has further channels, such as {pairs.pop(key).images[0].name}, and dgseg takes one image "
                "per case. Move the other channels out of the folder"
            )


def _true_labels(pair: _Pair) -> list[Path]:
    """Of several files, those that have the best claim."""
    preferences: list[Callable[[Path], bool]] = [
        lambda label: submitted_segments(label) is not None,
        lambda label: is_submitted(label) or not is_unedited_own_mask(label),
        lambda label: label in pair.labels,
    ]
    labels = pair.labels + pair.spare_labels
    for is_preferred in preferences:
        if len(labels) > 1:
            labels = list(filter(is_preferred, labels)) or labels
    return labels


def _tools(pairs: Iterable[_Pair]) -> list[str]:
    """The labelling tools whose folders were recognised."""
    tools = set()
    for label in (label for pair in pairs for label in (pair.labels or pair.spare_labels)[:1]):
        if is_submitted(label):
            tools.add("labels from MONAI Label's labels/final")
        elif label.parent.name.lower() in VOC_MASK_FOLDERS:
            tools.add("labels from the SegmentationClass folder of CVAT or labelme")
        elif label.with_name(LABELME_NAMES).exists():
            tools.add("labels from labelme's folders")
    return sorted(tools)


def _as_case(pair: _Pair, level: SiteLevel, root: Path, layout: str) -> Case:
    labels = _true_labels(pair)
    image = (pair.images or labels)[0]
    has_site_folder = 0 <= level.depth < len(pair.folders)
    site = pair.folders[level.depth] if has_site_folder else root.resolve().name
    below_site = pair.folders[level.depth + 1 :]
    fault = pair.fault
    if not pair.images:
        fault = "this label has no image of the same name"
    elif len(pair.images) > 1 or len(labels) > 1:
        fault = "several files claim this case: " + ", ".join(path.name for path in pair.images + labels)
    patient = "".join(below_site[:1]) if level.groups_patients else ""
    name = "/".join([*below_site, pair.stem])
    return Case(site, name, image, next(iter(labels), None), pair.part, fault, layout, patient)

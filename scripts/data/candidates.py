"""The files below a data folder that may be images or labels."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..images import names
from ..images.dicom.opening import is_dicom_file
from ..images.dicom.series import DicomSeries, find_series
from .labels.dicom_seg import references_of
from .labels.mask_pictures import LABELME_NAMES
from .labels.slicer import DATASTORE_FILE

CROPS_FOLDER = "rois"
# The app of `dgseg label`, and what labelme and CVAT export beside the masks of the classes.
_PASSED_OVER_FOLDERS = ("dgseg_app", "segmentationobject", "segmentationclassvisualization", "segmentationclassnpy")
_LABELME_PREVIEW = "label_viz.png"


@dataclass(frozen=True)
class Candidates:
    """What is left once drafts, previews and earlier results are passed over.

    Attributes:
        files: images and labels that are not DICOM, of either kind.
        series: the DICOM images, by the path that a case gives as its image.
        segmentations: each DICOM SEG, with the path of the series that it refers to, if exactly one is that.
        unreadable: the DICOM files that cannot be read, each with its cause.
    """

    files: list[Path]
    series: dict[Path, DicomSeries]
    segmentations: dict[Path, Path | None]
    unreadable: dict[Path, str]


def find_candidates(root: Path, kind: str) -> Candidates:
    try:
        files = list(names.walk_files(root))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}.") from None
    parents = {file.parent for file in files}
    folders = {folder for parent in parents for folder in _lineage(parent) if root in folder.parents}
    skipped = {folder for folder in folders if _is_passed_over(folder, files)}
    with_kind = {file.parent for file in files if names.image_suffix(file) and names.kind_of(file) == kind}
    kept = _only_crops({parent for parent in parents if skipped.isdisjoint(_lineage(parent))}, with_kind)
    files = [file for file in files if file.parent in kept]
    found, unreadable = find_series(file for file in files if not names.image_suffix(file))
    suitable = [one for one in found if one.is_image and not one.reason_to_skip(axial_t2=False)]
    in_folder = Counter(one.files[0].parent for one in suitable)
    series = {_path_of(one, in_folder): one for one in suitable if one.kind == kind}
    others = [file for one in found for file in (*one.set_aside, *([] if one.is_image else one.files))]
    images = [file for file in files if names.image_suffix(file) and not _is_by_product(file)]
    return Candidates(images, series, _segmentations(others, series), unreadable)


def _is_passed_over(folder: Path, files: Sequence[Path]) -> bool:
    if folder.name.lower().startswith(_PASSED_OVER_FOLDERS):
        return True
    # MONAI Label keeps a folder for each tag. Only `final` is a person's work; `original` holds the model's drafts.
    if folder.parent.name == "labels" and folder.name != "final":
        return (folder.parent / "final").is_dir() or (folder.parent.parent / DATASTORE_FILE).is_file()
    is_results = (folder / names.RESULTS_MARKER).is_dir() and folder.name.lower() not in names.LABEL_FOLDERS
    return is_results and not any(_is_input(file) for file in files if file.is_relative_to(folder))


def _is_input(file: Path) -> bool:
    if not names.image_suffix(file):
        return not file.stem.endswith("_seg") and is_dicom_file(file)
    return names.labelled_stem(file) is None and not names.is_derived_map(file)


def _is_by_product(file: Path) -> bool:
    return names.is_derived_map(file) or (file.name == _LABELME_PREVIEW and file.with_name(LABELME_NAMES).exists())


def _lineage(folder: Path) -> tuple[Path, ...]:
    return folder, *folder.parents


def _only_crops(folders: set[Path], with_images: set[Path]) -> set[Path]:
    """DoFE's download keeps uncropped photographs beside the crops that the benchmark uses."""
    crops = {one for folder in folders & with_images for one in _lineage(folder) if one.name.lower() == CROPS_FOLDER}
    cropped = {folder.parent for folder in crops}
    return {one for one in folders if cropped.isdisjoint(_lineage(one)) or not crops.isdisjoint(_lineage(one))}


def _path_of(series: DicomSeries, in_folder: Mapping[Path, int]) -> Path:
    """A folder stands for its one scan, though a localiser or a segmentation lies beside it."""
    folder = series.files[0].parent
    return folder if in_folder[folder] == 1 and not series.path.exists() else series.path


def _segmentations(files: Sequence[Path], series: Mapping[Path, DicomSeries]) -> dict[Path, Path | None]:
    references = {file: found for file in files if (found := references_of(file))}
    by_uid = defaultdict(set)
    for path, one in series.items() if references else ():
        for instance in one.instances:
            by_uid[instance.uid].add(path)
            by_uid[instance.series_uid].add(path)
    drawn_on = {}
    for file, (series_uids, image_uids) in references.items():
        # A series may hold several stacks, or both eyes, so the images' own UIDs tell more.
        referred = {path for uid in image_uids for path in by_uid[uid]}
        referred = referred or {path for uid in series_uids for path in by_uid[uid]}
        drawn_on[file] = referred.pop() if len(referred) == 1 else None
    return drawn_on

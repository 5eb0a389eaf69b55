"""What a file's name says about it."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from ..model.folder import RUN_MARKER

NIFTI_SUFFIXES = (".nii.gz", ".nii.bz2", ".nii")
# Also NIfTI or Analyze with the voxels in an .img file, and FreeSurfer's format.
NIBABEL_SUFFIXES = (*NIFTI_SUFFIXES, ".hdr", ".mgz", ".mgh")
ITK_SUFFIXES = (".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd")
PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".webp", ".jp2")
UNREAD_SUFFIXES = (".mnc", ".par", ".heic")
FORMATS = "NIfTI, NRRD, MetaImage, DICOM, PNG, JPEG, TIFF or BMP"

LABEL_FOLDERS = frozenset({"label", "labels", "mask", "masks", "labelstr", "labelsts", "segmentations"})
_LABEL_ENDING = re.compile(r"(^|[_\-. ])(segmentation|seg|labels?|mask|gt)$", re.IGNORECASE)
_MAP_ENDING = re.compile(r"_(uncertainty|probability(_.+)?)$")
# A folder that holds this was written by dgseg.
RESULTS_MARKER = ".dgseg"
_RUN_FIELDS = frozenset({"format_version", "split"})


def image_suffix(path: PurePath) -> str:
    """The image suffix in lower case, or "" for any other file."""
    name = path.name.lower()
    return next((s for s in NIBABEL_SUFFIXES + ITK_SUFFIXES + PHOTO_SUFFIXES if name.endswith(s)), "")


def stem(path: PurePath) -> str:
    return path.name[: len(path.name) - len(image_suffix(path))]


def kind_of(path: PurePath) -> str:
    return "photo" if image_suffix(path) in PHOTO_SUFFIXES else "volume"


def labelled_stem(path: PurePath) -> str | None:
    """For `Case01_segmentation.nii.gz`, "Case01"; for `mask.nii`, ""; None if the name is not a label's."""
    if _LABEL_ENDING.search(stem(path)):
        return _LABEL_ENDING.sub("", stem(path))
    return stem(path) if image_suffix(path) == ".seg.nrrd" else None


def is_derived_map(path: PurePath) -> bool:
    return bool(_MAP_ENDING.search(stem(path)))


def annotated_stem(path: PurePath) -> str:
    """The stem of the scan that a label or a derived map is named after."""
    labelled = labelled_stem(path)
    return _MAP_ENDING.sub("", stem(path)) if labelled is None else labelled


def is_run_folder(folder: Path) -> bool:
    """Whether dgseg trained a model here. Scanners and other tools write a `run.json` too."""
    try:
        record = json.loads((folder / RUN_MARKER).read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(record, dict) and record.keys() >= _RUN_FIELDS


def walk_files(root: Path) -> Iterator[Path]:
    """Files below `root` in a fixed order, through links, without hidden files or nested training runs."""

    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(root, followlinks=True, onerror=refuse):
        here = Path(folder)
        ancestors = {path.resolve() for path in (here, *here.parents)}
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and not is_run_folder(here / name)
            and (here / name).resolve() not in ancestors
        )
        yield from (here / name for name in sorted(files) if not name.startswith("."))

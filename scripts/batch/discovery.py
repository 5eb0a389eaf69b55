"""Finding the images to segment."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..images import names
from ..images.dicom.series import find_series
from ..images.own_masks import is_unedited_own_mask
from ..model.folder import is_model_folder
from ..system.files import StrPath, as_paths
from .inputs import DICOM_SUFFIXES, Input
from .lookalikes import appearance
from .searching import Search, search

__all__ = ["Input", "find_inputs"]


def find_inputs(paths: StrPath | Sequence[StrPath] | None) -> list[Input]:
    """Every image in these files and folders, less labels and earlier outputs. Clashing outputs are refused."""
    listed = [] if paths is None else as_paths(paths)
    given = [Path(os.path.abspath(Path(path).expanduser())) for path in listed]
    if not given:
        return []
    _refuse_wrong_paths(given)
    root, found = _common_folder(given), search(given)
    images = [file for file in found.files if names.image_suffix(file)]
    others = [file for file in found.files if not names.image_suffix(file)]
    inputs = [*_among_other_files(others, set(given), root), *_out_of_reach(found, root)]
    inputs += [Input(_name(file, root), file) for file in images if not _is_named_like_label(file, root)]
    inputs += _among_labels([file for file in images if _is_named_like_label(file, root)], inputs, root)
    if all(item.skip for item in inputs):
        first_skipped = f" {inputs[0].name}: {inputs[0].skip}." if inputs else ""
        raise InputError(
            f"Found no images in {', '.join(map(str, given))}. Looked for {names.FORMATS}, labels aside.{first_skipped}"
        )
    inputs = _with_distinct_outputs(inputs)
    searched = frozenset(Path(os.path.realpath(path)) for path in given if os.path.isdir(path))
    return [replace(item, searched=searched) for item in sorted(inputs, key=lambda item: item.name)]


def _refuse_wrong_paths(given: list[Path]) -> None:
    if missing := [str(path) for path in given if not os.path.lexists(path)]:
        raise InputError(f"There is no {', '.join(missing)}.")
    if models := [path for path in given if os.access(path, os.X_OK) and is_model_folder(path)]:
        raise InputError(f"{models[0]} is a model, not a folder of images. Repeat --model for each model.")


def _common_folder(given: list[Path]) -> Path | None:
    """None for inputs on several Windows drives."""
    if len({path.anchor for path in given}) > 1:
        return None
    return Path(os.path.commonpath([path if os.path.isdir(path) else path.parent for path in given]))


def _name(path: Path, root: Path | None) -> str:
    if root is None:
        return path.as_posix().replace(":", "", 1).lstrip("/")
    return root.name if path == root else path.relative_to(root).as_posix()


def _among_other_files(files: list[Path], given: set[Path], root: Path | None) -> Iterator[Input]:
    """DICOM series, and the files that the user may have meant as images."""
    series, unreadable = find_series(files)
    for one in series:
        if len(given) == 1 and one.files[0] in given and one.is_image and not one.is_whole_file:
            raise InputError(f"{one.files[0]} is one DICOM slice. Give the folder that holds its series.")
        if one.is_image or not all(map(is_unedited_own_mask, one.files)):
            yield Input(_name(one.path, root), one)
    in_series = {file for one in series for file in (*one.files, *one.set_aside)}
    for file in files:
        name, wrong_format = _name(file, root), f"it is not {names.FORMATS}; convert it"
        if file in unreadable:
            yield Input(name, file, fault=unreadable[file])
        elif file in in_series:
            continue
        elif file in given and not series:
            yield Input(name, file, fault=wrong_format)
        elif file in given or file.suffix.lower() in names.UNREAD_SUFFIXES:
            # A shell's `*` names the index files of a DICOM export too.
            yield Input(name, file, skip=wrong_format)


def _out_of_reach(found: Search, root: Path | None) -> Iterator[Input]:
    for folder, cause in found.closed_folders.items():
        yield Input(_name(folder, root), folder, fault=cause)
    for path, cause in found.dead_ends.items():
        # Folders and DICOM files have no suffix, or one of digits.
        may_be_input = (
            names.image_suffix(path) or path.suffix.lower() in DICOM_SUFFIXES or not path.suffix[1:].isalpha()
        )
        yield Input(_name(path, root), path, fault=cause if may_be_input else "", skip="" if may_be_input else cause)


def _is_named_like_label(file: Path, root: Path | None) -> bool:
    in_label_folder = not names.LABEL_FOLDERS.isdisjoint(_name(file, root).lower().split("/")[:-1])
    return in_label_folder or names.labelled_stem(file) is not None or names.is_derived_map(file)


def _among_labels(files: list[Path], others: Collection[Input], root: Path | None) -> list[Input]:
    """Scans that are only named like a label, files in doubt, and labels of no scan. The rest need no row."""
    inputs, labels = [], []
    for file in files:
        if is_unedited_own_mask(file):
            continue
        try:
            looks_like = appearance(file)
        except InputError as error:
            cause = str(error).removeprefix(f"{file}: ")
            inputs.append(Input(_name(file, root), file, skip=f"it is named like a label, and {cause}"))
            continue
        if looks_like == "label":
            labels.append(file)
        elif looks_like == "scan" and not names.is_derived_map(file):
            inputs.append(Input(_name(file, root), file))
        else:
            doubt = "it is named like a label or a map, and its voxels leave doubt; if it is a scan, rename it"
            inputs.append(Input(_name(file, root), file, skip=doubt))
    scans = [item for item in (*others, *inputs) if not item.skip]
    stems = {Path(item.output_stem).name.lower() for item in scans}
    folders = {folder for item in scans for folder in item.path.parents[:2]}
    for file in labels:
        stem = names.annotated_stem(file).lower()
        # A bare name such as `mask.nii` belongs to a scan close by.
        has_scan = stem in stems if stem else file.parent in folders
        if not has_scan:
            lonely = "it is named like a label and looks like one, but there is no scan of its name"
            inputs.append(Input(_name(file, root), file, skip=lonely))
    return inputs


def _with_distinct_outputs(inputs: list[Input]) -> list[Input]:
    """`eye.dcm` may lie beside `eye.png`. Any other two inputs that would share an output are refused."""
    # Case is ignored, as it is by the file systems that results get copied to.
    uses = Counter(item.mask_name.casefold() for item in inputs)
    inputs = [replace(item, keeps_suffix=uses[item.mask_name.casefold()] > 1) for item in inputs]
    by_output = defaultdict(list)
    for item in inputs:
        if item.may_be_segmented:
            by_output[item.mask_name.casefold()].append(item.name)
    if clashes := [" and ".join(clash) for clash in by_output.values() if len(clash) > 1]:
        raise InputError(f"These inputs would share one output, so rename or move one of each: {'; '.join(clashes)}.")
    return inputs

"""Finding the images to segment, and naming their outputs."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import InputError, blaming
from ..images import names
from ..images.dicom.series import DicomSeries, find_series
from ..images.reading import Source, files_of
from ..system.files import StrPath, as_paths, digest_files


@dataclass(frozen=True)
class Input:
    """One case to segment.

    Attributes:
        name: its path below the folder that holds all inputs.
        skip: why it is listed but not segmented.
        fault: why it fails without being read.
    """

    name: str
    source: Source
    skip: str = ""
    fault: str = ""

    @property
    def path(self) -> Path:
        return self.source.path if isinstance(self.source, DicomSeries) else self.source

    @property
    def kind(self) -> str:
        return names.kind_of(self.source) if isinstance(self.source, Path) else "volume"

    @property
    def output_stem(self) -> PurePosixPath:
        name = PurePosixPath(self.name)
        return name.with_name(names.stem(name)) if isinstance(self.source, Path) else name

    def content(self) -> str:
        """A digest of its files."""
        with blaming(self.source):
            return digest_files(files_of(self.source))


def find_inputs(paths: StrPath | Sequence[StrPath] | None) -> list[Input]:
    """Every image in these files and folders, less labels and earlier outputs. Clashing outputs are refused."""
    listed = [] if paths is None else as_paths(paths)
    given = [Path(os.path.abspath(Path(path).expanduser())) for path in listed]
    if not given:
        return []
    if missing := [str(path) for path in given if not path.exists()]:
        raise InputError(f"There is no {', '.join(missing)}.")
    if models := [path for path in given if (path / "models" / "model.pt").exists()]:
        raise InputError(f"{models[0]} is a model, not a folder of images. Repeat --model for each model.")
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in given]))
    try:
        files = list(dict.fromkeys(file for p in given for file in (names.walk_files(p) if p.is_dir() else [p])))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}.") from None
    others = [file for file in files if not names.image_suffix(file)]
    series, unreadable = find_series(others)
    in_series = {file for one in series for file in one.files}
    named = set(given)
    unreadable = {f: f"it is not {names.FORMATS}" for f in others if f in named and f not in in_series} | unreadable
    if lone := [file for file in in_series & named if len(given) == 1]:
        raise InputError(f"{lone[0]} is one DICOM slice. Give the folder that holds its series.")

    def name(path: Path) -> str:
        return root.name if path == root else path.relative_to(root).as_posix()

    images = [file for file in files if names.image_suffix(file)]
    scans = {names.stem(file).lower() for file in images if not _is_annotation(file, root)}
    scans |= {"", *(one.path.name.lower() for one in series)}
    inputs = [Input(name(file), file) for file in images if not _is_annotation(file, root)]
    # A label without a scan may be a scan with an unlucky name, so it does not vanish in silence.
    inputs += [
        Input(name(file), file, skip="it is named like a label or an earlier output")
        for file in images
        if _is_annotation(file, root) and names.annotated_stem(file).lower() not in scans
    ]
    inputs += [Input(name(one.path), one) for one in series]
    inputs += [Input(name(file), file, fault=cause) for file, cause in unreadable.items()]
    inputs += [
        Input(name(file), file, skip=f"it is not {names.FORMATS}; convert it")
        for file in others
        if file.suffix.lower() in names.UNREAD_SUFFIXES and file not in unreadable and file not in in_series
    ]
    if all(item.skip for item in inputs):
        raise InputError(f"Found no images in {', '.join(map(str, given))}. Looked for {names.FORMATS}, labels aside.")
    _refuse_clashes(inputs)
    return sorted(inputs, key=lambda item: item.name)


def _is_annotation(file: Path, root: Path) -> bool:
    in_label_folder = any(folder.lower() in names.LABEL_FOLDERS for folder in file.relative_to(root).parent.parts)
    return in_label_folder or names.labelled_stem(file) is not None or names.is_derived_map(file)


def _refuse_clashes(inputs: list[Input]) -> None:
    by_output = defaultdict(list)
    for item in inputs:
        if not (item.skip or item.fault):
            # Case is ignored, as it is by the file systems that results get copied to.
            by_output[str(item.output_stem).casefold(), item.kind].append(item.name)
    if clashes := [" and ".join(clash) for clash in by_output.values() if len(clash) > 1]:
        raise InputError(f"These inputs would share one output, so rename or move one of each: {'; '.join(clashes)}.")

"""One case of a batch, and the names of its outputs."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import blaming
from ..images import names
from ..images.dicom.series import DicomSeries
from ..images.reading import Source, files_of
from ..images.writing import output_suffix
from ..system.files import digest_files

DICOM_SUFFIXES = (".dcm", ".ima")


@dataclass(frozen=True)
class Input:
    """One case to segment.

    Attributes:
        name: its path below the folder that holds all inputs.
        skip: why it is listed but not segmented.
        fault: why it fails without being read.
        keeps_suffix: its outputs' names keep its `.dcm`, which tells them from those of a converted copy.
        is_asked_for: the user named this series, so it is segmented whatever its headers suggest.
        searched: the folders that were searched for the batch. An earlier case that was not found in them is gone.
    """

    name: str
    source: Source
    skip: str = ""
    fault: str = ""
    keeps_suffix: bool = False
    is_asked_for: bool = False
    searched: frozenset[Path] = frozenset()

    @property
    def path(self) -> Path:
        return self.source.path if isinstance(self.source, DicomSeries) else self.source

    @property
    def location(self) -> str:
        """Its path, the same through any link to its folder. A link to a file counts as a file of its own."""
        if os.path.isdir(self.path):
            return os.path.realpath(self.path)
        return os.path.join(os.path.realpath(self.path.parent), self.path.name)

    @property
    def kind(self) -> str:
        return self.source.kind if isinstance(self.source, DicomSeries) else names.kind_of(self.source)

    @property
    def may_be_segmented(self) -> bool:
        """False if it is known, whatever the model, that it gets no mask."""
        is_no_image = isinstance(self.source, DicomSeries) and not self.source.is_image
        return not (self.skip or self.fault or is_no_image)

    @property
    def output_stem(self) -> str:
        name = PurePosixPath(self.name)
        if not isinstance(self.source, DicomSeries):
            return str(name.with_name(names.stem(name) or name.name))
        has_dicom_suffix = self.source.is_whole_file and name.suffix.lower() in DICOM_SUFFIXES
        return str(name.with_suffix("") if has_dicom_suffix and not self.keeps_suffix else name)

    def output_name(self, ending: str) -> str:
        """The path of one of its masks or maps below the output folder."""
        return f"{self.output_stem}_{ending}{output_suffix(self.kind)}"

    @property
    def mask_name(self) -> str:
        return self.output_name("seg")

    def content(self) -> str:
        """A digest of its files."""
        with blaming(self.source):
            return digest_files(files_of(self.source))

"""Grouping DICOM files into series, and judging a series by its headers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pydicom
from pydicom.misc import is_dicom

from ...errors import InputError
from ..scan import refuse_oversize

_MIN_T2_ECHO_MS, _MIN_T2_REPETITION_MS = 60, 1000
_STEP_TOLERANCE = 0.1
_DIFFUSION_TYPES = {"DIFFUSION", "ADC", "TRACEW", "TRACE", "CALC_BVALUE"}


@dataclass(frozen=True)
class _Slice:
    """The few header fields that are needed later; none of them identifies the patient."""

    file: Path
    position: tuple[float, ...]
    directions: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    thickness_mm: float
    size: tuple[int, int]
    frames: int

    @property
    def normal(self) -> np.ndarray:
        return np.cross(self.directions[:3], self.directions[3:])


@dataclass(frozen=True)
class DicomSeries:
    """One series in one folder, sorted by position.

    Attributes:
        path: the folder; or, where it holds several series, a made-up `series_<number>` below it.
        not_a_volume: why no task can use it, or "".
        not_axial_t2: why it is no axial T2 scan, or "".
        set_aside: the files of the series that are no part of its image, each with the reason.
        kind: "volume" or "photo".
        names: its number, UID and description, by which a user can ask for it.
    """

    path: Path
    slices: tuple[_Slice, ...]
    not_a_volume: str
    not_axial_t2: str
    set_aside: dict[Path, str] = field(default_factory=dict, compare=False)
    kind: str = "volume"
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return str(self.path)

    @property
    def files(self) -> list[Path]:
        return [item.file for item in self.slices]

    @property
    def is_image(self) -> bool:
        """False for segmentations, reports, structure sets and the like."""
        return self.not_a_volume != "not an image series"

    @property
    def is_whole_file(self) -> bool:
        """True for one multi-frame or 2D file that is a case by itself."""
        return len(self.slices) == 1 and self.slices[0].frames > 1

    def matches(self, wanted: str) -> bool:
        """Whether `wanted` is its series number, UID or description."""
        return wanted.strip().casefold() in (name.casefold() for name in self.names if name)

    def reason_to_skip(self, axial_t2: bool) -> str:
        return self.not_a_volume or (self.not_axial_t2 if axial_t2 else "")

    def affine_lps(self) -> np.ndarray:
        """The series' grid; a series that does not form one is refused."""
        first = self.slices[0]
        if self.not_a_volume:
            raise InputError(f"it is {self.not_a_volume}")
        if first.frames > 1:
            raise InputError("it is multi-frame DICOM; convert it to NIfTI first, with dcm2niix for one")
        if not all(item.position and item.directions and item.pixel_mm for item in self.slices):
            raise InputError("a slice has no position, orientation or pixel spacing")
        refuse_oversize((*first.size, len(self.slices)))
        layouts = np.array([(*item.directions, *item.pixel_mm, *item.size) for item in self.slices])
        if not np.allclose(layouts, layouts[0], atol=1e-3):
            raise InputError("its slices differ in size, spacing or orientation")
        affine = np.eye(4)
        affine[:3, 0] = np.multiply(first.directions[:3], first.pixel_mm[1])
        affine[:3, 1] = np.multiply(first.directions[3:], first.pixel_mm[0])
        affine[:3, 2] = self._step() if len(self.slices) > 1 else first.normal * first.thickness_mm
        affine[:3, 3] = first.position
        return affine

    def _step(self) -> np.ndarray:
        steps = np.diff([item.position for item in self.slices], axis=0)
        lengths = np.linalg.norm(steps, axis=1)
        if lengths.min() < 1e-2:
            raise InputError("several slices share one position: it is a 4D series, or a file is there twice")
        if np.ptp(lengths) > _STEP_TOLERANCE * lengths.min():
            raise InputError(
                f"a slice is missing: there is a gap of {lengths.max():.1f} mm after slice "
                f"{lengths.argmax() + 1}, where others are {lengths.min():.1f} mm apart"
            )
        return steps.mean(axis=0)


def is_dicom_file(path: Path) -> bool:
    return path.suffix.lower() in (".dcm", ".ima") or is_dicom(path)


def find_series(files: Iterable[Path]) -> tuple[list[DicomSeries], dict[Path, str]]:
    """The series among `files`, and the DICOM files that cannot be read, each with its cause."""
    slices: dict[Path, dict[str, list[_Slice]]] = defaultdict(lambda: defaultdict(list))
    verdicts: dict[tuple[Path, str], tuple[str, str, str]] = {}
    names = {}
    unreadable = {}
    for file in files:
        try:
            if file.name.upper() == "DICOMDIR" or not is_dicom_file(file):
                continue
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            uid = str(header.SeriesInstanceUID)
            item = _describe(file, header)
            if (file.parent, uid) not in verdicts:
                number = str(int(header.get("SeriesNumber") or 0))
                names[uid] = number, uid, str(header.get("SeriesDescription") or "")
                verdicts[file.parent, uid] = number, _not_a_volume(header), _not_axial_t2(header, item)
            slices[file.parent][uid].append(item)
        except Exception as error:  # pydicom raises many kinds of error on a damaged file
            unreadable[file] = f"it is not readable DICOM ({error})"
    found = []
    for folder, by_uid in slices.items():
        numbers = [verdicts[folder, uid][0] for uid in by_uid]
        for uid, items in by_uid.items():
            number, not_a_volume, not_axial_t2 = verdicts[folder, uid]
            if numbers.count(number) > 1:
                number += f"_{sorted(by_uid).index(uid) + 1}"
            if all(item.position and item.directions for item in items):
                normal = items[0].normal
                items = sorted(items, key=lambda item: float(normal @ item.position))
            path = folder if len(by_uid) == 1 else folder / f"series_{number}"
            found.append(DicomSeries(path, tuple(items), not_a_volume, not_axial_t2, names=names[uid]))
    return found, unreadable


def only_series(folder_or_file: Path) -> DicomSeries:
    listed = sorted(folder_or_file.glob("[!.]*")) if folder_or_file.is_dir() else [folder_or_file]
    series, unreadable = find_series(file for file in listed if file.is_file())
    if unreadable:
        raise InputError("; ".join(f"{file.name}: {cause}" for file, cause in unreadable.items()))
    if len(series) != 1:
        raise InputError(f"it holds {len(series)} DICOM series; exactly one is needed")
    return series[0]


def _describe(file: Path, header: pydicom.Dataset) -> _Slice:
    def numbers(keyword: str) -> tuple[float, ...]:
        return tuple(float(value) for value in header.get(keyword) or ())

    return _Slice(
        file,
        position=numbers("ImagePositionPatient"),
        directions=numbers("ImageOrientationPatient"),
        pixel_mm=numbers("PixelSpacing"),
        thickness_mm=float(header.get("SliceThickness") or 1),
        size=(int(header.get("Columns") or 0), int(header.get("Rows") or 0)),
        frames=int(header.get("NumberOfFrames") or 1),
    )


def _words(header: pydicom.Dataset, keyword: str) -> set[str]:
    value = header.get(keyword) or ()
    return {str(word).upper() for word in ([value] if isinstance(value, str) else value)}


def _not_a_volume(header: pydicom.Dataset) -> str:
    if not header.get("Rows") or header.get("Modality") in ("SEG", "RTDOSE"):
        return "not an image series"
    named_scout = any(word in str(header.get("SeriesDescription")).lower() for word in ("locali", "scout", "survey"))
    if named_scout or "LOCALIZER" in _words(header, "ImageType"):
        return "a localiser"
    return "a colour picture" if int(header.get("SamplesPerPixel") or 1) > 1 else ""


def _not_axial_t2(header: pydicom.Dataset, item: _Slice) -> str:
    if header.get("Modality") != "MR":
        return "not an MR series"
    sequence = _words(header, "ScanningSequence")
    if "EP" in sequence or _words(header, "ImageType") & _DIFFUSION_TYPES or header.get("DiffusionBValue"):
        return "a diffusion series"
    if item.directions and (axis := int(np.abs(item.normal).argmax())) != 2:
        return f"a {('sagittal', 'coronal')[axis]} series"
    echo, repetition = header.get("EchoTime"), header.get("RepetitionTime")
    if echo and repetition:
        is_t2 = float(echo) >= _MIN_T2_ECHO_MS and float(repetition) >= _MIN_T2_REPETITION_MS
        return "" if is_t2 else f"not T2-weighted (echo time {float(echo):g} ms, repetition {float(repetition):g} ms)"
    # Multi-frame files keep their timing elsewhere; they get a refusal of their own.
    if item.frames > 1 or "t2" in str(header.get("SeriesDescription")).lower():
        return ""
    return "not known to be T2-weighted: it has no echo time, and no T2 in its description"

"""What one DICOM file holds. Classic and enhanced files alike become a list of frames."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid

from ...errors import InputError
from ..scan import MAX_PHOTO_PIXELS, refuse_oversize
from .anatomy import body_region
from .contrast import Contrast, read_contrast
from .elements import first_item, number, numbers, stored_bytes, text
from .opening import CUT_SHORT, is_compressed, read_header

NOT_DICOM = "it is not readable DICOM: it has no whole DICOM header; copy or export it again, or remove it"
_MAX_FRAMES = 100_000
_MIN_COMPRESSED_FRAME_BYTES = 16
_NOT_IMAGE_MODALITIES = {"SEG", "SR", "PR", "KO", "REG", "DOC", "RTSTRUCT", "RTDOSE", "RTPLAN", "RTRECORD"}
_PHOTO_MODALITIES = {"OP", "XC", "CR", "DX", "MG", "RG", "IO", "PX"}
_SLICE_MODALITIES = {"MR", "CT", "PT", "NM", "OPT"}
_IMAGE_CLASS_NAMES = ("Image Storage", "Volume Storage", "Parametric Map")
_SEXES = {"M": "male", "F": "female"}
_PIXEL_GROUP = 0x0028
# Where an enhanced file keeps what a classic one has at its top level. The first two are of legacy-converted files.
_FUNCTIONAL_GROUPS = (
    *("UnassignedSharedConvertedAttributesSequence", "UnassignedPerFrameConvertedAttributesSequence"),
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "FrameContentSequence"),
    *("PixelValueTransformationSequence", "FrameAnatomySequence", "CTImageFrameTypeSequence"),
    *("MRImageFrameTypeSequence", "MREchoSequence", "MRTimingAndRelatedParametersSequence", "MRModifierSequence"),
    "MRDiffusionSequence",
)


@dataclass(frozen=True)
class Instance:
    """One file. None of the fields identifies the patient.

    Attributes:
        patient: a digest of the patient's ID, which only tells two patients apart.
        concatenation: where several files make one image, its UID and how many files there are.
        pixel_bytes: how much pixel data is really there.
        damage: why its pixels cannot be read, or "".
    """

    file: Path
    uid: str = ""
    class_uid: str = ""
    number: str = ""
    series_uid: str = ""
    series_number: str = "0"
    description: str = ""
    modality: str = ""
    patient: str = ""
    sex: str = ""
    frame_count: int = 0
    concatenation: tuple[str, int] = ("", 0)
    pixel_bytes: int = 0
    damage: str = ""


@dataclass(frozen=True)
class Frame:
    """One slice or picture. Geometry that the header lacks is empty, or 0.

    Attributes:
        index: its place in the file, from 0.
        size: columns and rows.
        pixel_mm: the width and height of a pixel.
        stated_step_mm: the distance between slices by the header's own word, not by their positions.
        rescale: the slope and intercept that turn stored values into real ones.
    """

    instance: Instance
    index: int
    size: tuple[int, int]
    position: tuple[float, ...]
    directions: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    thickness_mm: float
    stated_step_mm: float
    rescale: tuple[float, float]
    is_colour: bool
    stack_id: str
    body_region: str
    contrast: Contrast

    @property
    def file(self) -> Path:
        return self.instance.file

    @cached_property
    def normal(self) -> np.ndarray:
        return np.cross(self.directions[:3], self.directions[3:])

    @property
    def is_placed(self) -> bool:
        return bool(self.position and self.directions and self.pixel_mm)

    @property
    def is_photo(self) -> bool:
        modality = self.instance.modality
        return modality in _PHOTO_MODALITIES or not (self.position or modality in _SLICE_MODALITIES)


@dataclass(frozen=True)
class Contents:
    """A file and its frames. One that is damaged, or no image, has none."""

    instance: Instance
    frames: tuple[Frame, ...] = ()


def read_contents(file: Path) -> Contents | None:
    """None for an index of other files. A file that cannot be read comes back with its damage."""
    try:
        header, pixel_bytes = read_header(file)
        class_uid = text(header, "SOPClassUID") or str(header.file_meta.get("MediaStorageSOPClassUID") or "")
        if class_uid == uid.MediaStorageDirectoryStorage or "DirectoryRecordSequence" in header:
            return None
        return _contents(file, header, class_uid, pixel_bytes)
    except InputError as error:
        damage = str(error)
    except PermissionError:
        damage = "it may not be read; check its permissions"
    except FileNotFoundError:
        damage = "it is a link to a file that is not there; mend or remove the link"
    except Exception:  # pydicom raises many kinds of error on a damaged file, and some quote the header
        damage = NOT_DICOM
    return Contents(Instance(file, damage=damage))


def _contents(file: Path, header: pydicom.FileDataset, class_uid: str, pixel_bytes: int) -> Contents:
    is_image = _is_image(header, class_uid, pixel_bytes)
    if not (is_image or text(header, "SeriesInstanceUID") or (class_uid and text(header, "Modality"))):
        raise InputError(NOT_DICOM)
    frame_count = max(1, int(number(header, "NumberOfFrames"))) if is_image else 0
    patient = stored_bytes(header, "PatientID") or stored_bytes(header, "PatientName")
    instance = Instance(
        file,
        uid=text(header, "SOPInstanceUID"),
        class_uid=class_uid,
        number=text(header, "InstanceNumber"),
        series_uid=text(header, "SeriesInstanceUID"),
        series_number=str(int(number(header, "SeriesNumber"))),
        description=str(header.get("SeriesDescription") or ""),
        modality=text(header, "Modality").upper(),
        patient=hashlib.sha256(patient).hexdigest() if patient else "",
        sex=_SEXES.get(text(header, "PatientSex").upper()[:1], ""),
        frame_count=frame_count,
        concatenation=(text(header, "ConcatenationUID"), int(number(header, "InConcatenationTotalNumber"))),
        pixel_bytes=pixel_bytes,
        damage=_damage(header, frame_count, pixel_bytes) if is_image else "",
    )
    if instance.damage or not is_image:
        return Contents(instance)
    shared = _with_groups(header, first_item(header, "SharedFunctionalGroupsSequence"))
    if per_frame := header.get("PerFrameFunctionalGroupsSequence"):
        frames = [_frame(instance, index, _with_groups(shared, groups)) for index, groups in enumerate(per_frame)]
    else:
        first = _frame(instance, 0, shared)
        frames = [replace(first, index=index) for index in range(frame_count)]
    return Contents(instance, tuple(frames))


def _is_image(header: Dataset, class_uid: str, pixel_bytes: int) -> bool:
    """Whether it is meant to hold an image, be that whole or not."""
    if text(header, "Modality") in _NOT_IMAGE_MODALITIES:
        return False
    class_name = uid.UID(class_uid, validation_mode=pydicom.config.IGNORE).name
    if class_name == class_uid:
        # A maker's own class, or one whose UID is lost.
        return "Rows" in header and pixel_bytes > 0
    ends_early = all(tag.group <= _PIXEL_GROUP for tag in header.keys())  # noqa: SIM118 (a Dataset iterates over values)
    return any(name in class_name for name in _IMAGE_CLASS_NAMES) and ("Rows" in header or ends_early)


def _damage(header: pydicom.FileDataset, frame_count: int, pixel_bytes: int) -> str:
    size = _size(header)
    if not (pixel_bytes and all(size)):
        return CUT_SHORT
    refuse_oversize(size, MAX_PHOTO_PIXELS)
    if frame_count > _MAX_FRAMES:
        return f"its header gives {frame_count:,} frames, over the limit of {_MAX_FRAMES:,}"
    described = len(header.get("PerFrameFunctionalGroupsSequence") or ())
    if described and described != frame_count:
        return f"its header gives {frame_count} frames and describes {described}; export it again"
    # In this one encoding, two pixels share their two colour samples.
    samples = 2 if text(header, "PhotometricInterpretation") == "YBR_FULL_422" else number(header, "SamplesPerPixel", 1)
    needed = int(size[0] * size[1] * frame_count * samples * number(header, "BitsAllocated", 8) / 8)
    if pixel_bytes < needed and not is_compressed(header):
        return f"it is cut short, with {pixel_bytes:,} of {needed:,} bytes of pixels; copy or export it again"
    if pixel_bytes < frame_count * _MIN_COMPRESSED_FRAME_BYTES and is_compressed(header):
        return f"its header gives {frame_count:,} frames, far more than it holds; export it again"
    return ""


def _size(header: Dataset) -> tuple[int, int]:
    return int(number(header, "Columns")), int(number(header, "Rows"))


def _with_groups(outer: Dataset, groups: Dataset) -> Dataset:
    """`outer`, with the elements of these functional groups lifted to its top level."""
    if not groups:
        return outer
    elements = dict(outer.items())
    for keyword in _FUNCTIONAL_GROUPS:
        elements.update(first_item(groups, keyword).items())
    return Dataset(elements)


def _frame(instance: Instance, index: int, fields: Dataset) -> Frame:
    position, directions = numbers(fields, "ImagePositionPatient"), numbers(fields, "ImageOrientationPatient")
    spacing = numbers(fields, "PixelSpacing")
    if not position:
        spacing = spacing or numbers(fields, "ImagerPixelSpacing") or numbers(fields, "NominalScannedPixelSpacing")
    return Frame(
        instance,
        index,
        size=_size(fields),
        position=position if len(position) == 3 else (),
        directions=directions if len(directions) == 6 and any(directions) else (),
        # DICOM gives the distance between rows first.
        pixel_mm=spacing[::-1] if len(spacing) == 2 and min(spacing) > 0 else (),
        thickness_mm=number(fields, "SliceThickness"),
        stated_step_mm=abs(number(fields, "SpacingBetweenSlices")),
        rescale=(number(fields, "RescaleSlope") or 1.0, number(fields, "RescaleIntercept")),
        is_colour=number(fields, "SamplesPerPixel") > 1 or text(fields, "PhotometricInterpretation") == "PALETTE COLOR",
        stack_id=text(fields, "StackID"),
        body_region=body_region(fields),
        contrast=read_contrast(fields),
    )

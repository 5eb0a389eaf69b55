"""A mask as a DICOM Segmentation object."""

import copy
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_has_tag, dictionary_VR, tag_for_keyword
from pydicom.valuerep import DSfloat, validate_value

from ...model.task import Task
from ...version import __version__
from .elements import stored_bytes, text
from .frames import Frame, Instance
from .opening import read_header
from .series import DicomSeries
from .stacks import grouped

# The standard lets these be empty but not absent; de-identification often removes them.
_REQUIRED_EVEN_IF_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_STUDY_TAGS = {tag_for_keyword(name) for name in (*_REQUIRED_EVEN_IF_EMPTY, "StudyDescription", "StudyInstanceUID")}
_PATIENT_GROUPS = (0x0010, 0x0012)
_FREE_TEXT_VRS = ("PN", "LO", "SH", "ST", "LT", "UT", "UI")
_FORMATTED_VRS = ("DA", "TM", "AS", "CS", "DS")


def encode_dicom_seg(mask: np.ndarray, series: DicomSeries, task: Task) -> bytes:
    """One segment per label, each frame referring to its source slice. It joins the patient's own study.

    highdicom refuses much that real headers hold, and quotes it when it does. So it is given clean stand-ins for
    the slices, and the patient, the study and the references to the real files are put in afterwards.
    """
    import highdicom
    from pydicom.sr.codedict import codes  # it takes a tenth of a second to load

    header, _ = read_header(series.files[0])
    stand_ins = _stand_ins(series, header)
    labels = {label: value for label, value in task.label_values.items() if value}
    algorithm = highdicom.AlgorithmIdentificationSequence("dgseg", codes.DCM.ArtificialIntelligence, __version__)
    segments = [
        highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=label,
            segmented_property_category=codes.SCT.AnatomicalStructure,
            segmented_property_type=codes.SCT.Prostate if label == "prostate" else codes.SCT.Tissue,
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
        )
        for number, label in enumerate(labels, start=1)
    ]
    segmentation = highdicom.seg.Segmentation(
        source_images=stand_ins,
        pixel_array=np.stack([value == mask.T for value in labels.values()], axis=-1),
        segmentation_type="BINARY",
        segment_descriptions=segments,
        series_instance_uid=highdicom.UID(),
        series_number=900,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="dgseg",
        manufacturer_model_name="dgseg",
        software_versions=__version__,
        device_serial_number="0",
        series_description="dgseg, research use only",
        omit_empty_frames=bool(mask.any()),
    )
    _copy_patient_and_study(header, segmentation)
    frame_of = {stand_in.SOPInstanceUID: frame for stand_in, frame in zip(stand_ins, series.frames, strict=True)}
    _refer_to_sources(segmentation, frame_of, series.instances)
    content = io.BytesIO()
    segmentation.save_as(content)
    return content.getvalue()


def _stand_ins(series: DicomSeries, header: Dataset) -> list[Dataset]:
    first = series.frames[0]
    series_uid = first.instance.series_uid or first.instance.uid
    # Made-up UIDs stand where the source has none. They are the same in every run.
    common: dict[Any, Any] = {
        **dict.fromkeys(_REQUIRED_EVEN_IF_EMPTY),
        "SOPClassUID": uid.SecondaryCaptureImageStorage,
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=["study", series_uid]),
        "SeriesInstanceUID": uid.generate_uid(),
        "Modality": first.instance.modality or "OT",
        "Columns": first.size[0],
        "Rows": first.size[1],
        "LossyImageCompression": "01" if text(header, "LossyImageCompression") == "01" else "00",
    }
    if character_set := header.get("SpecificCharacterSet"):
        common["SpecificCharacterSet"] = character_set
    if first.pixel_mm:
        common["PixelSpacing"] = _decimals(first.pixel_mm[::-1])
    if series.kind == "volume":
        step_mm = abs(float(series.affine_lps()[:3, 2] @ first.normal))
        made_up = uid.generate_uid(entropy_srcs=["frame of reference", series_uid])
        common |= {
            "SOPClassUID": uid.MRImageStorage,
            "FrameOfReferenceUID": text(header, "FrameOfReferenceUID") or made_up,
            "ImageOrientationPatient": _decimals(first.directions),
            "SliceThickness": _decimals([first.thickness_mm if first.thickness_mm > 0 else step_mm]),
            "SpacingBetweenSlices": _decimals([step_mm]),
        }
    stand_ins = []
    for frame in series.frames:
        stand_in = Dataset()
        stand_in.update(common)
        stand_in.SOPInstanceUID = uid.generate_uid()
        if series.kind == "volume":
            stand_in.ImagePositionPatient = _decimals(frame.position)
        stand_ins.append(stand_in)
    return stand_ins


def _decimals(values: Iterable[float]) -> list[DSfloat]:
    return [DSfloat(value, auto_format=True) for value in values]


def _copy_patient_and_study(header: Dataset, segmentation: Dataset) -> None:
    """Names and IDs go as they are, so that an archive finds the patient. An invalid date or code is left empty."""
    for tag in list(header.keys()):
        if not (dictionary_has_tag(tag) and (tag.group in _PATIENT_GROUPS or tag in _STUDY_TAGS)):
            continue
        vr = dictionary_VR(tag)
        if vr == "SQ":
            segmentation[tag] = header[tag]
        elif vr in _FREE_TEXT_VRS and (stored := stored_bytes(header, tag)):
            value = text(header, tag) if vr == "UI" else stored
            segmentation[tag] = DataElement(tag, vr, value, validation_mode=config.IGNORE)
        elif vr in _FORMATTED_VRS and _is_valid(vr, text(header, tag)):
            segmentation[tag] = DataElement(tag, vr, text(header, tag))
    if segmentation.PatientSex not in ("M", "F", "O"):
        segmentation.PatientSex = None


def _is_valid(vr: str, value: str) -> bool:
    try:
        validate_value(vr, value, config.RAISE)
    except ValueError:
        return False
    return bool(value)


def _refer_to_sources(segmentation: Dataset, frame_of: dict[str, Frame], instances: Sequence[Instance]) -> None:
    # highdicom uses one item for all segments of a slice, so the items are replaced, not changed.
    for groups in segmentation.PerFrameFunctionalGroupsSequence:
        for derivation in groups.DerivationImageSequence:
            source = copy.deepcopy(derivation.SourceImageSequence[0])
            frame = frame_of[source.ReferencedSOPInstanceUID]
            source.update(_reference(frame.instance))
            if frame.instance.frame_count > 1:
                source.ReferencedFrameNumber = frame.index + 1
            derivation.SourceImageSequence = [source]
    segmentation.SourceImageSequence = [_reference(instance) for instance in instances]
    referenced_series = []
    for in_series in grouped(instances, lambda instance: instance.series_uid):
        item = Dataset()
        item.SeriesInstanceUID = in_series[0].series_uid
        item.ReferencedInstanceSequence = [_reference(instance) for instance in in_series]
        referenced_series.append(item)
    segmentation.ReferencedSeriesSequence = referenced_series


def _reference(instance: Instance) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = instance.class_uid, instance.uid
    return item

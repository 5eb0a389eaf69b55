"""A mask as a DICOM Segmentation object."""

import io

import numpy as np
import pydicom
from pydicom.sr.codedict import codes

from ...model.task import Task
from ...version import __version__
from .series import DicomSeries

# The standard lets these be empty but not absent; de-identification often removes them.
_REQUIRED_EVEN_IF_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def encode_dicom_seg(mask: np.ndarray, series: DicomSeries, task: Task) -> bytes:
    """One segment per label, each frame referring to its source slice. It joins the patient's own study."""
    import highdicom

    sources = [pydicom.dcmread(file, stop_before_pixels=True, force=True) for file in series.files]
    for keyword in _REQUIRED_EVEN_IF_EMPTY:
        sources[0].setdefault(keyword, None)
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
        source_images=sources,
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
    content = io.BytesIO()
    segmentation.save_as(content)
    return content.getvalue()

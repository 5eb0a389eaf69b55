"""The files that a segmentation becomes."""

import re

from ..images.dicom.segmentation_object import encode_dicom_seg
from ..images.dicom.series import DicomSeries
from ..images.own_masks import stamp_dicom_seg, stamp_mask
from ..images.writing import encode_map, encode_mask, output_suffix
from ..segmenting.segmentation import Segmentation
from .discovery import Input


def output_files(item: Input, result: Segmentation, probabilities: bool, dicom_seg: bool) -> dict[str, bytes]:
    """Each file's content, by its path below the output folder."""
    stem, suffix = item.output_stem, output_suffix(item.kind)
    files = {
        f"{stem}_seg{suffix}": stamp_mask(encode_mask(result.mask, result.scan)),
        f"{stem}_uncertainty{suffix}": encode_map(result.uncertainty_levels, result.scan),
    }
    if probabilities:
        for structure, levels in zip(result.task.structures, result.levels, strict=True):
            safe_name = re.sub(r"\W+", "-", structure)
            files[f"{stem}_probability_{safe_name}{suffix}"] = encode_map(levels, result.scan)
    if dicom_seg and isinstance(item.source, DicomSeries):
        files[f"{stem}_seg.dcm"] = stamp_dicom_seg(encode_dicom_seg(result.mask, item.source, result.task))
    return files

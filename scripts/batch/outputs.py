"""The files that a segmentation becomes, and its row."""

import re

from ..images.dicom.segmentation_object import encode_dicom_seg
from ..images.dicom.series import DicomSeries
from ..images.own_masks import digest_bytes, stamp_dicom_seg, stamp_mask
from ..images.writing import encode_map, encode_mask
from ..report.picture import draw, encode
from ..segmenting.segmentation import Segmentation
from .case_record import CaseRecord, CaseRow, Origin
from .causes import cause_of
from .inputs import Input
from .store import InTheWayError, OutputFolder

_MOST_STRAYS_NAMED = 3


def write_case(item: Input, found: Segmentation, origin: Origin, record: CaseRecord, folder: OutputFolder) -> CaseRow:
    """Write what is dgseg's to write. Corrections to the same result are kept, and the row says so."""
    files, seg_name, seg_fault = _images(item, found, origin.probabilities), f"{item.output_stem}_seg.dcm", ""
    if origin.dicom_seg and isinstance(item.source, DicomSeries):
        try:
            files[seg_name] = stamp_dicom_seg(encode_dicom_seg(found.mask, item.source, found.task))
        except Exception as error:  # the mask does not depend on it
            seg_fault = cause_of(error, item)

    corrected = []
    for name in folder.users_files(record, files):
        in_the_way = f"{folder.path / name} was edited, or not written for this case; move it away first"
        if _is_correction(name, item, files, origin, record, folder):
            corrected.append(name)
        elif name == seg_name:
            seg_fault = in_the_way
            del files[name]
        else:
            raise InTheWayError(in_the_way)

    row = CaseRow(
        case=item.name,
        status="review" if found.review_reasons else "ok",
        confidence=found.confidence,
        measurements=found.measurements,
        model=origin.model,
    )
    if seg_fault:
        row = row.changed(status="failed", message=f"its mask is written, but not its DICOM SEG: {seg_fault}")
    row = row.with_notes(*found.review_reasons, _note_on_strays(item), _note_on_corrections(corrected))
    outputs = {name: [digest_bytes(content)] for name, content in files.items()}
    written = record.changed(row=row, content=origin.content, origin=origin, stem=item.output_stem, outputs=outputs)
    new_files = {name: content for name, content in files.items() if name not in corrected}
    folder.store(record, written, new_files, encode(draw(found), "JPEG"))
    return row


def _images(item: Input, found: Segmentation, probabilities: bool) -> dict[str, bytes]:
    """Each file's content, by its path below the output folder."""
    files = {
        item.mask_name: encode_mask(found.mask, found.scan),
        item.output_name("uncertainty"): encode_map(found.uncertainty_levels, found.scan),
    }
    if probabilities:
        for structure, levels in zip(found.task.structures, found.levels, strict=True):
            safe_name = re.sub(r"\W+", "-", structure)
            files[item.output_name(f"probability_{safe_name}")] = encode_map(levels, found.scan)
    return {name: stamp_mask(content) for name, content in files.items()}


def _is_correction(
    name: str, item: Input, files: dict[str, bytes], origin: Origin, record: CaseRecord, folder: OutputFolder
) -> bool:
    """Whether the user's file began as this very result, and not as that of another scan or model."""
    if record.origin:
        return name in record.outputs and record.origin.is_same_result(origin)
    # The record was lost, but a map that is the same to the byte shows what was done here.
    uncertainty = item.output_name("uncertainty")
    return folder.holds_unchanged(uncertainty, files[uncertainty])


def _note_on_corrections(names: list[str]) -> str:
    return f"kept as edited, and not measured here: {', '.join(names)}" if names else ""


def _note_on_strays(item: Input) -> str:
    strays = item.source.set_aside if isinstance(item.source, DicomSeries) else {}
    named = [f"{file.name} ({reason})" for file, reason in strays.items()][:_MOST_STRAYS_NAMED]
    more = f" and {len(strays) - len(named)} more" if len(strays) > len(named) else ""
    return f"set aside: {', '.join(named)}{more}" if strays else ""

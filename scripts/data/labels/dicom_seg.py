"""A DICOM Segmentation object as a label. Only pydicom is used, since MONAI Label's environment has no highdicom."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...errors import InputError
from ...images.dicom.frames import Frame
from ...images.dicom.opening import read_header, read_whole
from ...images.scan import LPS_TO_RAS, Scan, refuse_oversize
from .stored import Segment, StoredLabel, named_segments

# The slices of a real series are not quite evenly spaced, and a frame lies on its own slice.
_SLICE_TOLERANCE, _PIXEL_TOLERANCE = 0.25, 0.1
_COARSER_SLICES_RATIO = 1.5
ImageFrames = Callable[[], Sequence[Frame]]


def references_of(path: Path) -> tuple[set[str], set[str]] | None:
    """The UIDs of the series and of the images that a segmentation was drawn on; None for any other file."""
    try:
        header = read_header(path)[0]
        if "SegmentSequence" not in header:
            return None
        series = header.get("ReferencedSeriesSequence") or ()
        images = [image for one in series for image in one.get("ReferencedInstanceSequence") or ()]
        images += header.get("SourceImageSequence") or ()
    except Exception:  # pydicom raises many kinds of error on a damaged file; its image is reported as unlabelled
        return None
    series_uids = {str(one.get("SeriesInstanceUID")) for one in series}
    return series_uids, {str(image.get("ReferencedSOPInstanceUID")) for image in images}


def read_dicom_seg(path: Path, like: Scan, image_frames: ImageFrames) -> StoredLabel:
    """The segments, on as many slices of the scan as the frames span.

    Args:
        image_frames: gives the scan's DICOM slices, for frames that refer to one instead of having a position.
    """
    dataset = read_whole(path)
    if "SegmentSequence" not in dataset:
        raise InputError(f"it is a DICOM {dataset.get('Modality', 'file')}, not a segmentation. Export a DICOM SEG")
    size, count = (int(dataset.Columns), int(dataset.Rows)), int(dataset.get("NumberOfFrames") or 1)
    refuse_oversize((*size, count))
    if like.is_photo:
        affine, slices = None, np.zeros(count, int)
    else:
        affine, slices = _grid(_planes(dataset, count, image_frames), like)
        _refuse_coarser_slices(dataset, affine, slices)
    shape = (*size, int(slices.max()) + 1)
    refuse_oversize(shape)
    frames = dataset.pixel_array.reshape(count, -1)
    names = {int(one.SegmentNumber): _name(one) for one in dataset.SegmentSequence}
    if dataset.get("SegmentationType") == "LABELMAP":
        values = np.zeros((shape[2], frames.shape[1]), frames.dtype)
        values[slices] = frames
        names.pop(0, None)
        return StoredLabel(shape, affine, segments=named_segments(values.T, names, "its header"))
    half = int(dataset.get("MaximumFractionalValue") or 1) / 2
    parts = defaultdict(list)
    for frame, pixels in enumerate(frames):
        number = int(_group(dataset, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber)
        if number not in names:
            raise InputError(f"a frame belongs to segment {number}, which its header lacks. Export it again")
        parts[number].append(np.flatnonzero(pixels >= half) + slices[frame] * pixels.size)
    segments = [
        Segment(name, number, np.unique(np.concatenate(parts[number] or [np.empty(0, np.intp)])))
        for number, name in names.items()
    ]
    return StoredLabel(shape, affine, segments=tuple(segments))


def _name(segment: Dataset) -> str:
    coded = segment.get("SegmentedPropertyTypeCodeSequence") or [Dataset()]
    return str(segment.get("SegmentLabel") or coded[0].get("CodeMeaning") or "")


def _group(dataset: Dataset, frame: int, keyword: str) -> Dataset:
    """A frame's own functional group, else the shared one, else an empty one."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence")
    for groups in (*([per_frame[frame]] if per_frame else []), *(dataset.get("SharedFunctionalGroupsSequence") or ())):
        if groups.get(keyword):
            return groups[keyword][0]
    return Dataset()


def _plane(position: Sequence[float], directions: Sequence[float], pixel_mm: Sequence[float]) -> np.ndarray:
    """In RAS, as rows: the step along a row, the step down a column, and the first pixel."""
    steps = np.array(directions, float).reshape(2, 3) * np.array(pixel_mm, float)[:, None]
    return np.vstack([steps, np.array(position, float)]) @ LPS_TO_RAS[:3, :3]


def _planes(dataset: Dataset, count: int, image_frames: ImageFrames) -> np.ndarray:
    planes, slices = [], dict[tuple[str, int], Frame]()
    for frame in range(count):
        position = _group(dataset, frame, "PlanePositionSequence").get("ImagePositionPatient")
        directions = _group(dataset, frame, "PlaneOrientationSequence").get("ImageOrientationPatient")
        spacing = _group(dataset, frame, "PixelMeasuresSequence").get("PixelSpacing")
        if position and directions and spacing:
            planes.append(_plane(position, directions, (spacing[1], spacing[0])))
            continue
        slices = slices or {(one.instance.uid, one.index + 1): one for one in image_frames()}
        source = (_group(dataset, frame, "DerivationImageSequence").get("SourceImageSequence") or [Dataset()])[0]
        referred = slices.get((source.get("ReferencedSOPInstanceUID", ""), source.get("ReferencedFrameNumber") or 1))
        if referred is None or referred.size != (dataset.Columns, dataset.Rows):
            raise InputError(
                f"its frame {frame + 1} has no position, and refers to no slice of its image. "
                "Pair it with the DICOM series that it was drawn on"
            )
        planes.append(_plane(referred.position, referred.directions, referred.pixel_mm))
    return np.array(planes)


def _grid(planes: np.ndarray, like: Scan) -> tuple[np.ndarray, np.ndarray]:
    """An affine with the frames' pixels and the scan's slices, and the slice of each frame."""
    to_voxels = np.linalg.inv(like.affine)
    axis = int(np.abs(np.cross(*planes[0, :2] @ to_voxels[:3, :3].T)).argmax())
    step, depths = like.affine[:3, axis], planes[:, 2] @ to_voxels[axis, :3] + to_voxels[axis, 3]
    slices, first = np.rint(depths).astype(int), depths.argmin()
    affine = np.eye(4)
    affine[:3] = np.column_stack([*planes[0, :2], step, planes[first, 2] + (slices[first] - depths[first]) * step])
    sideways = np.linalg.solve(affine[:3, :3], (planes[:, 2] - affine[:3, 3]).T)[:2]
    is_one_stack = np.abs(sideways).max() <= _PIXEL_TOLERANCE and np.allclose(planes[:, :2], planes[0, :2], atol=1e-3)
    if not is_one_stack or np.abs(depths - slices).max() > _SLICE_TOLERANCE:
        raise InputError("it lies on another grid than its image. Pair it with the series that it was drawn on")
    return affine, slices - slices[first]


def _refuse_coarser_slices(dataset: Dataset, affine: np.ndarray, slices: np.ndarray) -> None:
    """Frames on every second slice would otherwise pass for a mask whose empty frames were left out."""
    between_mm = abs(float(_group(dataset, 0, "PixelMeasuresSequence").get("SpacingBetweenSlices") or 0))
    slice_mm = float(np.linalg.norm(affine[:3, 2]))
    gaps = np.diff(np.unique(slices))
    if between_mm > _COARSER_SLICES_RATIO * slice_mm and gaps.size and gaps.min() > 1:
        raise InputError(
            f"its slices are {between_mm:g} mm apart, and its image's {slice_mm:.3g} mm. "
            "Pair it with the series that it was drawn on"
        )

"""The one place that judges a result: evidence goes in; the confidence and the reasons for review come out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy import ndimage

from ..images.pieces import bounding_box
from ..images.plausibility import doubts_about
from ..images.scan import Scan
from ..model.plan import Plan
from ..model.task import Task
from .measurements import voxel_ml
from .proportion import proportion

_CUT_OFF_SHARE = 0.15  # of the outline of the mask's box, on the image's border
_CUT_OFF_AREA = 0.7  # of the largest cross-section, on the first or last slice
_BESIDE_BLANK_AREA = 0.4  # the same, next to a slice without data; the network draws back from one
_SAMPLE_STEP = 4  # in pixels; enough to tell a blank slice


@dataclass(frozen=True)
class Evidence:
    """What inference saw besides the mask.

    Attributes:
        agreement: the mean pairwise Dice of the Monte Carlo passes.
        has_rival: a second object elsewhere was about as convincing as the one that was taken.
        unfamiliar: what was found does not look like the training images.
        passes_are_alike: without dropout, mirroring or zooms, the passes agree whatever the image.
    """

    agreement: float
    has_rival: bool = False
    unfamiliar: bool = False
    passes_are_alike: bool = False

    @classmethod
    def of_ensemble(cls, members: Sequence["Evidence"], agreement_between: float) -> "Evidence":
        return cls(
            min(agreement_between, fmean(member.agreement for member in members)),
            any(member.has_rival for member in members),
            all(member.unfamiliar for member in members),
        )


@dataclass(frozen=True)
class Verdict:
    """`confidence` runs from 0 to 1. `reasons` say why a human should look, and are empty if nothing calls for it."""

    confidence: float
    reasons: list[str]


def judge(mask: np.ndarray, scan: Scan, plan: Plan, evidence: Evidence) -> Verdict:
    """A result with any sign of being wrong keeps half of its agreement as confidence, and so ranks below the rest."""
    about_scan = [*doubts_about(scan, plan.task), *_patient_signs(scan, plan.task)]
    if not mask.any():
        return Verdict(0.0, ["the mask is empty", *about_scan])
    signs = [*about_scan, *_search_signs(evidence), *_mask_signs(mask, scan, plan)]
    unsure = ["the model is unsure"] if evidence.agreement < plan.review.below else []
    return Verdict(evidence.agreement / 2 if signs else evidence.agreement, signs + unsure)


def _patient_signs(scan: Scan, task: Task) -> Iterator[str]:
    # The table must hold no patient field, so these do not repeat what the header says.
    if task.sex and scan.sex and scan.sex != task.sex:
        yield f"the model is for {task.sex} patients, and the header does not agree"
    if task.body_regions and scan.body_region and scan.body_region not in task.body_regions:
        yield f"the header names a scan of the {scan.body_region}, not of the {' or '.join(task.body_regions)}"


def _search_signs(evidence: Evidence) -> Iterator[str]:
    if evidence.has_rival:
        yield "there are two objects that fit, and only one is segmented"
    if evidence.passes_are_alike:
        yield "the model has neither dropout nor several views, so it cannot tell how sure it is"
    if evidence.unfamiliar:
        yield "it does not look like the training images"


def _mask_signs(mask: np.ndarray, scan: Scan, plan: Plan) -> Iterator[str]:
    task = plan.task
    if task.is_volume and task.volume_ml:
        (low, high), volume = task.volume_ml, np.count_nonzero(task.to_structures(mask)[0]) * voxel_ml(scan)
        if not low <= volume <= high:
            yield f"a volume of {volume:.0f} mL is outside the usual {low:g} to {high:g}"
    inside = scan.to_slice_order(mask[None])[0] > 0
    box = bounding_box(inside)
    assert box is not None
    areas = np.pad(np.count_nonzero(inside[box], axis=(0, 1)), (box[2].start, inside.shape[2] - box[2].stop))
    if _meets_blank_slice(areas, scan):
        yield "a slice through the organ holds no data"
    if not task.one_piece:
        return
    shadow = inside.any(axis=2)
    on_border = sum(int(edge.sum()) for edge in (shadow[0], shadow[-1], shadow[:, 0], shadow[:, -1]))
    if on_border > _CUT_OFF_SHARE * 2 * sum(shadow[box[:2]].shape):
        yield "the mask runs off the edge of the image"
    if not task.is_volume:
        return
    if max(areas[0], areas[-1]) > _CUT_OFF_AREA * areas.max():
        yield "the scan ends inside the organ"
    elif plan.review.proportion:
        (low, high), found = plan.review.proportion, proportion(box, scan.slice_spacing)
        if not low <= found <= high:
            yield (
                f"the mask is {found:.2f} times as deep as it is wide, where {low:.2f} to {high:.2f} is usual; "
                f"check the header's slice spacing of {scan.slice_spacing[2]:g} mm"
            )


def _meets_blank_slice(areas: np.ndarray, scan: Scan) -> bool:
    """`areas` are the mask's, slice by slice. A conversion leaves a slice that it lost at one value, or at NaN."""
    slices = scan.to_slice_order(scan.pixels)[0, ::_SAMPLE_STEP, ::_SAMPLE_STEP]
    near = ndimage.binary_dilation(areas > _BESIDE_BLANK_AREA * areas.max())
    for index in np.flatnonzero(near):
        values = slices[..., index][np.isfinite(slices[..., index])]
        if not values.size or values.min() == values.max():
            return True
    return False

"""Segmenting from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from monai.data.meta_tensor import MetaTensor

from .errors import InputError
from .images.names import image_suffix
from .images.reading import read_scan
from .images.scan import LPS_TO_RAS, Scan
from .model.folder import DEFAULT_MODELS
from .segmenting.ensemble import Ensemble
from .segmenting.segmentation import as_fraction
from .system.files import StrPath


@dataclass(frozen=True)
class Prediction:
    """Tensors are channel-first on the input's own grid: (C, X, Y, Z), or (C, width, height) for a photo.

    Attributes:
        mask: uint8 label values, in one channel.
        uncertainty: binary entropy from 0 to 1, in one channel.
        probability: one channel per structure.
        confidence: 0 to 1; higher is better.
        review_reasons: why a human should look; empty if nothing calls for it.
        measurements: as in `cases.csv`.
    """

    mask: MetaTensor
    uncertainty: MetaTensor
    probability: MetaTensor
    confidence: float
    review_reasons: list[str]
    measurements: dict[str, float]


class Predictor:
    """A model that is loaded once and called on many images.

    Args:
        model: "prostate", "fundus", or a run's or an exported bundle's folder; several make an ensemble.
        device: by default a GPU if there is one.
    """

    def __init__(self, model: StrPath | Sequence[StrPath], device: str | None = None) -> None:
        self._ensemble = Ensemble.load(model, device)

    def __call__(self, image: StrPath | MetaTensor) -> Prediction:
        """Segment a file, a folder that holds one DICOM series, or a `MetaTensor` as `LoadImage` returns it."""
        return self._predict(_as_scan(image))

    def _predict(self, scan: Scan) -> Prediction:
        found = self._ensemble(scan)

        def on_grid(array: np.ndarray, are_levels: bool) -> MetaTensor:
            # Reordered while still bytes, so that a large scan's maps are made only once.
            values = np.ascontiguousarray(array[..., 0] if scan.is_photo else array)
            return MetaTensor(as_fraction(values) if are_levels else values, affine=torch.tensor(scan.affine))

        mask = on_grid(found.mask[None], are_levels=False)
        uncertainty, probability = (on_grid(levels, True) for levels in (found.uncertainty_levels[None], found.levels))
        return Prediction(mask, uncertainty, probability, found.confidence, found.review_reasons, found.measurements)


def segment(
    image: StrPath | MetaTensor, model: StrPath | Sequence[StrPath] | None = None, device: str | None = None
) -> Prediction:
    """Segment one image. Without `model`, a volume gets the prostate model and a photograph the fundus one."""
    scan = _as_scan(image)
    return Predictor(model or DEFAULT_MODELS["photo" if scan.is_photo else "volume"], device)._predict(scan)


def _as_scan(image: StrPath | MetaTensor) -> Scan:
    if not isinstance(image, (torch.Tensor, np.ndarray)):
        return read_scan(Path(image))
    if not isinstance(image, MetaTensor):
        raise InputError("A plain array has no spacing or orientation. Give a path, or a MetaTensor with its affine.")
    pixels, affine = image.as_tensor().detach().float().cpu().numpy(), image.affine.cpu().numpy()
    if pixels.ndim == 3 and np.array_equal(affine, np.eye(len(affine))) and {3, 4} & {*pixels.shape[::2]}:
        colours = pixels if len(pixels) in (3, 4) else np.moveaxis(pixels, 2, 0)
        return Scan(colours[:3, ..., None], np.eye(4), is_photo=True)
    if pixels.ndim not in (3, 4) or (pixels.ndim == 4 and len(pixels) > 1):
        raise InputError(f"Expected (1, X, Y, Z), (X, Y, Z) or a colour photograph, not the shape {pixels.shape}.")
    in_lps = str(image.meta.get("space")) == "LPS"
    affine = LPS_TO_RAS @ affine if in_lps else affine
    return Scan(pixels.reshape(1, *pixels.shape[-3:]), affine, doubts=_doubts_of_file(image))


def _doubts_of_file(image: MetaTensor) -> tuple[str, ...]:
    """MONAI's readers notice neither a failed checksum nor a header that contradicts itself, so ours reads it too."""
    file = Path(str(image.meta.get("filename_or_obj", "")))
    was_one_volume = not isinstance(image.meta.get("original_channel_dim"), (int, np.integer))
    return read_scan(file).doubts if was_one_volume and image_suffix(file) and file.is_file() else ()

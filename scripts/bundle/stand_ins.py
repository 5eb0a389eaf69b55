"""The steps of a prediction as the transforms and the inferer that the stock MONAI Label app calls one by one.

That app imports this package anew between the steps, so nothing here may test an object's class.
"""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from monai.config.type_definitions import KeysCollection
from monai.data.meta_tensor import MetaTensor
from monai.inferers.inferer import Inferer
from monai.transforms.post.dictionary import Invertd
from monai.transforms.transform import MapTransform
from torch import Tensor, nn

from ..model.folder import ModelFolder, find_model
from ..model.plan import Plan
from ..model.task import Task
from ..segmenting.model import Answer, Model, finish, prepare
from ..settings.metadata import data_format
from ..transforms.preprocessing import Slices
from .viewer_grid import VIEWER_SUFFIX, label_positions, number_by_position, on_viewer_grid


def stored_plan(folder: str) -> Plan:
    return _model_folder(folder).plan


def stored_task(folder: str) -> Task:
    return stored_plan(folder).task


def _model_folder(parsed: str) -> ModelFolder:
    """MONAI's parser turns `#` into `::` in every string."""
    return find_model(Path(parsed if Path(parsed).exists() else parsed.replace("::", "#")).absolute())


class Preprocessd(MapTransform):
    """Read an image and preprocess it as the plan says. The `Scan` is kept under "scan" for the way back."""

    def __init__(self, keys: KeysCollection, plan: Plan) -> None:
        super().__init__(keys)
        self.plan = plan

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,) = self.keys
        scan, slices = prepare(data[key], self.plan)
        meta = {
            "spacing": slices.spacing,
            "sagittal": slices.sagittal,
            **_grid_for_writer(scan.shape[:2] if scan.is_photo else scan.shape, scan.affine),
        }
        return {**data, key: MetaTensor(slices.pixels, meta=meta), "scan": scan}


class MonteCarloInferer(Inferer):
    """(1, C, H, W, D) gives (1, K, H, W, D) probabilities, with the evidence about them in the tensor's meta.

    A network that comes in training mode is not seeded: MONAI Label's epistemic scoring asks for fresh samples so.
    """

    def __init__(self, plan: Plan, folder: str) -> None:
        self.plan, self.folder = plan, folder

    def __call__(self, inputs: Any, network: nn.Module, *args: Any, **kwargs: Any) -> MetaTensor:  # type: ignore[override]
        if inputs.dim() != 5 or len(inputs) != 1:
            raise ValueError(f"Expected one case of shape (1, C, H, W, D), not {tuple(inputs.shape)}.")
        slices = Slices(inputs.as_subclass(Tensor)[0].cpu(), inputs.meta["spacing"], inputs.meta["sagittal"])
        # A training may have replaced the provenance since the last request.
        model = Model(self.plan, network, _model_folder(self.folder).provenance)
        answer = model.answer(slices, fresh_dropout=network.training)
        return MetaTensor(answer.probability[None].to(inputs.device), meta={"evidence": answer.evidence})


class RestoreMaskd(Invertd):
    """Turn the probabilities into the uint8 mask on the input's grid, and add the verdict as "result".

    It is an `Invertd` so that MONAI Label's epistemic scoring strips it and sees probabilities.
    """

    def __init__(self, keys: KeysCollection, plan: Plan) -> None:
        MapTransform.__init__(self, keys)
        self.plan = plan

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,) = self.keys
        found = finish(data["scan"], Answer(data[key].as_tensor().cpu(), data[key].meta["evidence"]), self.plan)
        verdict = {"confidence": found.confidence, "review": found.review_reasons}
        return {**data, key: found.mask[None], "probability": found.levels, "result": verdict, "task": found.task}


class ForMonaiLabeld(MapTransform):
    """Make the mask what the client expects. MONAI Label's writer would make it float, and spoil a photo's PNG."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,) = self.keys
        result = {**data, "result_dtype": data.get("result_dtype") or "uint8"}
        # Under epistemic scoring the entry is still a probability per structure.
        is_mask = "probability" in data
        if is_mask and data.get("result_extension") == VIEWER_SUFFIX:
            return result | self._for_viewer(data)
        if data["scan"].is_photo:
            result[key] = data[key][0, ..., 0] if is_mask else data[key][..., 0]
            result["result_extension"] = data.get("result_extension") or ".png"
        return result

    def _for_viewer(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,), task = self.keys, data["task"]
        mask, affine = on_viewer_grid(number_by_position(data[key][0], task), data["scan"], Path(data["image_path"]))
        # The app makes its segments from the metadata's names, in lower case.
        names = data_format(task)["outputs"]["pred"]["channel_def"]
        positions = {names[str(task.label_values[label])].lower(): at for label, at in label_positions(task).items()}
        return {
            key: mask[None],
            "image": MetaTensor(data["image"].as_tensor(), meta=_grid_for_writer(mask.shape, affine)),
            "result": {**data["result"], "label_names": positions},
        }


def _grid_for_writer(shape: tuple[int, ...], affine: np.ndarray) -> dict[str, Any]:
    """MONAI Label writes a mask on the grid that it finds under these names in the image's meta."""
    return {"spatial_shape": shape, "original_affine": affine}

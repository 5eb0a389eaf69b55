"""The steps of a prediction as the transforms and the inferer that the stock MONAI Label app calls one by one.

That app imports this package anew between the steps, so nothing here may test an object's class.
"""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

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
from ..transforms.preprocessing import Slices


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
            # MONAI Label's writer reads these two.
            "spatial_shape": scan.shape[:2] if scan.is_photo else scan.shape,
            "original_affine": scan.affine,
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
        return {**data, key: found.mask[None], "probability": found.levels, "result": verdict}


class ForMonaiLabeld(MapTransform):
    """Ask MONAI Label's writer for uint8, and for a photo's mask as a plain 2D PNG, which it otherwise spoils."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,) = self.keys
        result = {**data, "result_dtype": data.get("result_dtype") or "uint8"}
        if data["scan"].is_photo:
            # Under epistemic scoring the entry is still a probability per structure.
            result[key] = data[key][0, ..., 0] if "probability" in data else data[key][..., 0]
            result["result_extension"] = data.get("result_extension") or ".png"
        return result
